"""The paragraphs of a methods text that is fit for a paper: in the past tense, and only on what a study really did."""
