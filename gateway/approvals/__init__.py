"""What people decide about held and unknown calls, and what follows."""
