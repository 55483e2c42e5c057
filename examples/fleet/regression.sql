-- The functions whose share has grown most from one build of a program or library to another. A sample belongs to
-- a build if that has any frame of its stack, so the libraries and the kernel that it calls count too.
-- Parameters: old_build and new_build (build ids, or their first digits), row_limit.
WITH builds AS (
    SELECT 0 AS is_new, old_build AS prefix FROM parameters
    UNION ALL
    SELECT 1 AS is_new, new_build AS prefix FROM parameters
),
members AS (
    SELECT DISTINCT recording, hour, stack, is_new
    FROM stacks JOIN symbols USING (recording, hour, symbol) CROSS JOIN builds
    WHERE LEFT(build_id, LENGTH(prefix)) = prefix
),
by_symbol AS (
    SELECT recording, hour, symbol, event, is_new, COUNT(*) AS samples, SUM(CAST(period AS DECIMAL(20, 0))) AS period
    FROM samples JOIN members USING (recording, hour, stack)
    GROUP BY recording, hour, symbol, event, is_new
),
-- Builds can have different file names, so functions are matched by their own names alone.
by_function AS (
    SELECT
        event,
        name,
        SUM(samples * (1 - is_new)) AS old_samples,
        SUM(samples * is_new) AS new_samples,
        CAST(SUM(period * (1 - is_new)) AS DOUBLE) AS old_period,
        CAST(SUM(period * is_new) AS DOUBLE) AS new_period
    FROM by_symbol JOIN symbols USING (recording, hour, symbol)
    GROUP BY event, name
),
shares AS (
    SELECT
        *,
        100 * old_period / NULLIF(SUM(old_period) OVER (PARTITION BY event), 0) AS old_share,
        100 * new_period / NULLIF(SUM(new_period) OVER (PARTITION BY event), 0) AS new_share
    FROM by_function
),
ranked AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY event ORDER BY new_share - old_share DESC, name) AS place
    FROM shares
    WHERE old_share IS NOT NULL AND new_share IS NOT NULL
)
SELECT
    event,
    ROUND(new_share - old_share, 2) AS growth,
    ROUND(old_share, 2) AS old_percent,
    ROUND(new_share, 2) AS new_percent,
    old_samples,
    new_samples,
    name
FROM ranked CROSS JOIN parameters
WHERE place <= row_limit
ORDER BY event, place
