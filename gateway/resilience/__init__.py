"""What happens around a runner when its service is slow or failing."""
