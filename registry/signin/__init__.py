"""Ways in besides a password: company sign-in, and password reset."""
