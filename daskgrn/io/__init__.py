"""Files: expression, small tables, edges and MI, read and written."""
