"""MLPs with surrogate penalties: from scratch, or as corrections of a base score."""
