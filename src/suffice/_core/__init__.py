"""What every verb has in common: its declaration, its options, its result and its gate."""
