"""What the hardware says about heat, power and competing work. Nothing here needs root."""
