-- The number in a text whose first sentence is a bound and nothing more: '<0.01.', '>150*', 'LESS THAN 5 IU/L.'
-- '>60 suggests ...' is advice and '<1:40' is a titre, so neither gives a number.
CREATE MACRO bound_in(text) AS TRY_CAST(replace(regexp_extract(
    text,
    '(?i)^\s*(?:[<>]=?|≤|≥|less than|greater than)\s*(-?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?)'
    || '\s*\*?\s*(?:[a-z]*/[a-z]+|%)?\s*(?:\.\s|\.?$)',
    1
), ',', '') AS DOUBLE)
