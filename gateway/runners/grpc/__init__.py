"""Runs a tool as a unary gRPC call."""
