"""Arrays and tables of any library, with their labels, as the blocks that the core reads."""
