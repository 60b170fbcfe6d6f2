-- bound_in(text) gives the number in a result such as '<0.01.', '>150*' or 'LESS THAN 5 IU/L.', and otherwise null.
-- The text's first sentence must be the bound alone. So the advice '>60 suggests ...' and the titre '<1:40' give null.
CREATE MACRO bound_in(text) AS TRY_CAST(replace(regexp_extract(
    text,
    '(?i)^\s*(?:[<>]=?|≤|≥|less than|greater than)\s*(-?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?)'
    || '\s*\*?\s*(?:[a-z]*/[a-z]+|%)?\s*(?:\.\s|\.?$)',
    1
), ',', '') AS DOUBLE)
