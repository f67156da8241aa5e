"""From a formula to its terms, and from their variables to a design that can be built again."""
