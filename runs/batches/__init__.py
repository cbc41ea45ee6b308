"""Requests sent through a provider's batch service: half the price, and hours of waiting."""
