"""The public functions, from whose signatures and docstrings the command line is made.

Each imports its implementation when it is called, since the libraries take a second to load.
"""
