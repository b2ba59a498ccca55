"""fairopt beside OxonFair, Fairlearn and fairret. Needs the `peers` extra."""
