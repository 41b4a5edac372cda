"""What all pages share: the layout, access rules and common widgets."""
