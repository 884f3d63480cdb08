-- docs/history.md describes every column.

CREATE TABLE runs (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint     TEXT NOT NULL UNIQUE,
    label           TEXT NOT NULL,
    date            TEXT NOT NULL,
    commit_id       TEXT NOT NULL,
    toolchain       TEXT NOT NULL,
    silmill_version TEXT NOT NULL,
    config          TEXT NOT NULL,
    config_hash     TEXT NOT NULL,
    corpus_hash     TEXT NOT NULL,
    unprocessed     INTEGER NOT NULL,
    bytes           INTEGER NOT NULL,
    wall_seconds    REAL NOT NULL,
    threads         INTEGER NOT NULL,
    cached_modules  INTEGER NOT NULL
) STRICT;

CREATE TABLE package_totals (
    run_id           INTEGER NOT NULL REFERENCES runs,
    package          TEXT NOT NULL,
    stage            TEXT NOT NULL,
    input_hash       TEXT NOT NULL,
    functions        INTEGER NOT NULL,
    instructions     INTEGER NOT NULL,
    copies           INTEGER NOT NULL,
    copies_removed   INTEGER NOT NULL,
    destroys_moved   INTEGER NOT NULL,
    boxes_promoted   INTEGER NOT NULL,
    retains_removed  INTEGER NOT NULL,
    releases_removed INTEGER NOT NULL,
    releases_moved   INTEGER NOT NULL,
    PRIMARY KEY (run_id, package, stage)
) STRICT, WITHOUT ROWID;

CREATE TABLE pass_totals (
    run_id     INTEGER NOT NULL REFERENCES runs,
    stage      TEXT NOT NULL,
    pass       TEXT NOT NULL,
    position   INTEGER NOT NULL,
    candidates INTEGER NOT NULL,
    applied    INTEGER NOT NULL,
    limited    INTEGER NOT NULL,
    bailouts   TEXT NOT NULL,
    PRIMARY KEY (run_id, stage, pass)
) STRICT, WITHOUT ROWID;

CREATE TABLE package_passes (
    run_id     INTEGER NOT NULL REFERENCES runs,
    package    TEXT NOT NULL,
    stage      TEXT NOT NULL,
    pass       TEXT NOT NULL,
    candidates INTEGER NOT NULL,
    applied    INTEGER NOT NULL,
    limited    INTEGER NOT NULL,
    bailouts   TEXT NOT NULL,
    PRIMARY KEY (run_id, package, stage, pass)
) STRICT, WITHOUT ROWID;

CREATE TABLE missing_information (
    pass   TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (pass, reason)
) STRICT, WITHOUT ROWID;

CREATE TABLE functions (
    id        INTEGER PRIMARY KEY,
    package   TEXT NOT NULL,
    module    TEXT NOT NULL,
    stage     TEXT NOT NULL,
    symbol    TEXT NOT NULL,
    demangled TEXT NOT NULL,
    UNIQUE (package, module, stage, symbol)
) STRICT;

-- A row holds from the run `since_run` up to, but not in, the run `until_run`.
CREATE TABLE function_results (
    function_id      INTEGER NOT NULL REFERENCES functions,
    since_run        INTEGER NOT NULL REFERENCES runs,
    until_run        INTEGER REFERENCES runs,
    change_rank      INTEGER NOT NULL,
    status           TEXT NOT NULL,
    outcomes         TEXT NOT NULL,
    copies_removed   INTEGER NOT NULL,
    destroys_moved   INTEGER NOT NULL,
    boxes_promoted   INTEGER NOT NULL,
    retains_removed  INTEGER NOT NULL,
    releases_removed INTEGER NOT NULL,
    releases_moved   INTEGER NOT NULL,
    PRIMARY KEY (function_id, since_run)
) STRICT, WITHOUT ROWID;

CREATE INDEX function_results_by_run ON function_results (since_run, change_rank);
CREATE INDEX current_function_results ON function_results (function_id) WHERE until_run IS NULL;

CREATE VIEW stage_totals AS
SELECT run_id, stage, sum(functions) AS functions, sum(instructions) AS instructions, sum(copies) AS copies,
       sum(copies_removed) AS copies_removed, sum(destroys_moved) AS destroys_moved,
       sum(boxes_promoted) AS boxes_promoted, sum(retains_removed) AS retains_removed,
       sum(releases_removed) AS releases_removed, sum(releases_moved) AS releases_moved
FROM package_totals
GROUP BY run_id, stage;
