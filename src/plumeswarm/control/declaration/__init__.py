"""The default declarer: source candidates and their verification."""
