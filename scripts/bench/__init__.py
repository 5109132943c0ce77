"""`make bench`: our engine beside pykan, Operon, PySR and gplearn."""
