"""Each rewrite restates some WGSL, for a tool that would reject or misread it."""
