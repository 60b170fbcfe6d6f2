"""Each asset, declared once; the graph of a study; publishing; and where work runs."""
