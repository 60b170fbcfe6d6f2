"""What a table's cells mean: numbers, dates, categories, identifiers, nothing. What is ambiguous is refused."""
