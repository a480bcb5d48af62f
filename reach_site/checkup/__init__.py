"""What `reach check_deployment` looks at. A check yields a finding for each thing that is wrong."""
