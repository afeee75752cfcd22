"""The paper's reduction of each set to a few weighted centres."""
