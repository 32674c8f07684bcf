"""What keeps a store in order."""
