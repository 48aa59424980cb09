"""One HTML page to explore a network. `assets/vendor` holds its libraries and their licences."""
