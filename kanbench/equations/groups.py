"""The dimensionless groups that a network's nodes may be named after."""

UNNAMED, UNNAMED_TARGET = "Pi", "Pi0"  # the first gets a number when it is printed
GROUP_MEANINGS = {
    UNNAMED: "a dimensionless group",
    UNNAMED_TARGET: "the output as a dimensionless group",
    "Bi": "the Biot number",
    "Ca": "the capillary number",
    "Eo": "the Eotvos number",
    "Eu": "the Euler number",
    "Fo": "the Fourier number",
    "Fr": "the Froude number",
    "Ga": "the Galilei number",
    "Gr": "the Grashof number",
    "Ma": "the Mach number",
    "Nu": "the Nusselt number",
    "Oh": "the Ohnesorge number",
    "Pe": "the Peclet number",
    "Pr": "the Prandtl number",
    "Ra": "the Rayleigh number",
    "Re": "the Reynolds number",
    "Sc": "the Schmidt number",
    "Sh": "the Sherwood number",
    "St": "the Stanton number",
    "We": "the Weber number",
}
