"""A panel of tables and laws on which changes to the search are judged. It never sees a test row."""
