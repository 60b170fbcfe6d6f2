"""What a study leaves for its users: results, their history and lineage, and exported models."""
