"""Dimensional analysis: from columns with units to an equation between dimensionless groups."""
