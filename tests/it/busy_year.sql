-- Adds 365 runs of 100 packages to a history, at two stages, in which every figure changes every night.
BEGIN;
CREATE TEMP TABLE numbers AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i FROM n;
CREATE TEMP TABLE nights AS SELECT i + 1000 AS run FROM numbers WHERE i <= 365;
CREATE TEMP TABLE packages AS SELECT 'swift-package-' || i AS package FROM numbers WHERE i <= 100;
CREATE TEMP TABLE steps AS
    SELECT 'ossa' AS stage, 'pass-' || i AS pass, i FROM numbers WHERE i <= 5 UNION ALL SELECT 'raw', 'pass-1', 1;

INSERT INTO runs
SELECT run, run, 'nightly', strftime('%Y-%m-%dT%H:%M:%SZ', '2027-01-01', (run - 1000) || ' days'), printf('%040d', run),
       'Swift ' || (run / 150), '0.1.0', '{}', '', run, 0, 1000000000, 5 + run % 7 / 10.0, 8, 0
FROM nights;

INSERT INTO package_totals
SELECT run, package, stage, run, 9000 + run, 0, 0, iif(stage = 'raw', 0, 20000 + run * 7 % 991),
       iif(stage = 'raw', 0, 3000 + run), 500 + run % 97, 0, 0, 0
FROM nights, packages, (SELECT DISTINCT stage FROM steps);

INSERT INTO package_passes
SELECT run, package, stage, pass, 3 * run + 300, run, 0,
       json_object('escapes', run, 'source-modified', run, 'barrier', 200, 'unknown-type', 100)
FROM nights, packages, steps;

INSERT INTO pass_totals
SELECT run_id, stage, pass, i, 100 * candidates, 100 * applied, 0, bailouts
FROM package_passes JOIN steps USING (stage, pass) WHERE package = 'swift-package-1';

INSERT INTO functions
SELECT i + 1000, 'swift-package-' || (i % 100 + 1), 'Module', 'ossa', printf('$s%080d', i), printf('Array<A>.%080d', i)
FROM numbers;

-- Each function changes every 50 nights.
INSERT INTO function_results
SELECT i + 1000, run, iif(run + 50 > 1365, NULL, run + 50), i / 100, 'ok',
       json_object('pass-1', json_object('applied', run % 9 + 1, 'escapes', 2)), run % 9, 1, 0, 0, 0, 0
FROM nights JOIN (SELECT i, i % 50 AS phase FROM numbers) ON phase = run % 50;
COMMIT;
