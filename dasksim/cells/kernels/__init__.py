"""The compiled loops that fit cells and fill them."""
