-- The chart items that are words with a number each, where that number may be a mere code.
-- It is none where it is 0 or 1 for no and yes, or where the words hold it, as in "-2 Light sedation".
SELECT itemid
FROM chartevents
WHERE list_contains($itemids, itemid) AND valuenum IS NOT NULL
GROUP BY itemid
HAVING NOT bool_and(valuenum IN (0, 1)) AND avg(coalesce(
    regexp_matches(word, '[A-Za-z]')
    AND NOT list_contains(regexp_extract_all(word, '\d+(?:\.\d+)?')::DOUBLE[], abs(valuenum)),
    false
)::INTEGER) > 0.5
ORDER BY itemid
