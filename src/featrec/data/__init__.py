"""Users' files and tables in; ids, features and integer arrays out."""
