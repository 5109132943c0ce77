"""`make bench`: our engine beside pykan, Operon and gplearn."""
