"""Work on source text: comments, includes, macros and small edits. Nothing here parses."""
