-- Both databases run this text. Instants are seconds since 1970, UTC.

-- Every process that runs jobs or sends: gateways, and commands that do the work themselves when none is up.
CREATE TABLE gateways (
    id TEXT PRIMARY KEY,
    resident BOOLEAN NOT NULL,
    host TEXT NOT NULL,
    pid INTEGER NOT NULL,
    version TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    last_tick_at DOUBLE PRECISION,
    lease_until DOUBLE PRECISION NOT NULL,
    platforms TEXT NOT NULL,
    listeners TEXT NOT NULL
);

-- Work that only one gateway may do at a time.
CREATE TABLE duties (
    name TEXT PRIMARY KEY,
    gateway TEXT NOT NULL REFERENCES gateways ON DELETE CASCADE
);

-- Small facts by name: home channels, chats' ids, notices already given.
CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    expires_at DOUBLE PRECISION
);
CREATE INDEX facts_expiring ON facts (expires_at) WHERE expires_at IS NOT NULL;

-- People let in by pairing, as PLATFORM:USER. The settings name others.
CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL CHECK (role IN ('admin', 'member')),
    approved_at DOUBLE PRECISION NOT NULL
);

-- `record` is the whole job as JSON. The other columns copy what queries need.
CREATE TABLE jobs (
    seq BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name_key TEXT NOT NULL,
    owner TEXT,
    state TEXT NOT NULL CHECK (state IN ('scheduled', 'paused', 'completed')),
    due_at DOUBLE PRECISION CHECK (due_at IS NULL OR state = 'scheduled'),
    record TEXT NOT NULL
);
CREATE INDEX jobs_by_name ON jobs (name_key);
CREATE INDEX jobs_by_owner ON jobs (owner) WHERE owner IS NOT NULL;
CREATE INDEX jobs_due ON jobs (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE job_links (
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    upstream_id TEXT NOT NULL,
    PRIMARY KEY (job_id, upstream_id)
);
CREATE INDEX job_links_by_upstream ON job_links (upstream_id);

CREATE TABLE runs (
    seq BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    "trigger" TEXT NOT NULL CHECK ("trigger" IN ('schedule', 'manual', 'after', 'webhook')),
    pool TEXT NOT NULL,
    status TEXT NOT NULL
        CHECK (status IN ('claimed', 'running', 'completed', 'failed', 'unknown', 'skipped', 'cancelled')),
    created_at DOUBLE PRECISION NOT NULL,
    scheduled_for DOUBLE PRECISION,
    slots BIGINT NOT NULL,
    late BOOLEAN NOT NULL,
    started_at DOUBLE PRECISION,
    finished_at DOUBLE PRECISION,
    gateway TEXT,
    cancel_asked BOOLEAN NOT NULL,
    silent TEXT CHECK (silent IS NULL OR status = 'completed'),
    model TEXT,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION,
    audited BOOLEAN NOT NULL DEFAULT FALSE,
    error TEXT,
    output TEXT,
    report TEXT, -- what its own targets got, where sends on the way made that more than its output
    payload TEXT,
    prompt TEXT,
    transcript TEXT
);
CREATE UNIQUE INDEX runs_one_per_slot ON runs (job_id, scheduled_for) WHERE scheduled_for IS NOT NULL;
CREATE UNIQUE INDEX runs_one_open_per_job ON runs (job_id) WHERE finished_at IS NULL;
CREATE INDEX runs_by_job ON runs (job_id, seq);
CREATE INDEX runs_claimed ON runs (pool, seq) WHERE status = 'claimed';
CREATE INDEX runs_running ON runs (gateway) WHERE status = 'running';
CREATE INDEX runs_troubled ON runs (status, seq) WHERE status IN ('failed', 'unknown', 'skipped', 'cancelled');
CREATE INDEX runs_unaudited ON runs (seq) WHERE finished_at IS NOT NULL AND NOT audited;

-- Triggers that wait for their job's open run to end.
CREATE TABLE triggers (
    seq BIGSERIAL PRIMARY KEY,
    run_id TEXT NOT NULL,
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL
);
CREATE INDEX triggers_by_job ON triggers (job_id, seq);

CREATE TABLE incidents (
    seq BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    cause TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'acknowledged', 'resolved')),
    count BIGINT NOT NULL,
    error TEXT NOT NULL,
    first_at DOUBLE PRECISION NOT NULL,
    last_at DOUBLE PRECISION NOT NULL,
    alerted_at DOUBLE PRECISION NOT NULL,
    reminders INTEGER NOT NULL,
    resolved_at DOUBLE PRECISION
);
CREATE UNIQUE INDEX incidents_one_per_cause ON incidents (job_id, cause) WHERE resolved_at IS NULL;
CREATE INDEX incidents_by_job ON incidents (job_id, seq);

-- Tokens and cost by day. It outlives runs and jobs, so pruning or removing them resets no cap.
CREATE TABLE spending (
    day TEXT NOT NULL,
    spender TEXT NOT NULL,
    model TEXT NOT NULL,
    name TEXT NOT NULL,
    owner TEXT,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION,
    PRIMARY KEY (day, spender, model)
);

CREATE TABLE platforms (
    name TEXT PRIMARY KEY,
    paced_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    paused_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    error TEXT
);

-- One chat's queue. `earliest` is what pacing and throttles allow; `not_before` adds the backoff.
CREATE TABLE lanes (
    name TEXT PRIMARY KEY,
    platform TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('idle', 'waiting', 'busy')),
    queued BIGINT NOT NULL,
    paced_until DOUBLE PRECISION NOT NULL,
    earliest DOUBLE PRECISION NOT NULL,
    not_before DOUBLE PRECISION NOT NULL
);
CREATE INDEX lanes_waiting ON lanes (platform, not_before) WHERE state = 'waiting';
CREATE INDEX lanes_backing_off ON lanes (platform) WHERE not_before > earliest;

CREATE TABLE deliveries (
    seq BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    run_id TEXT REFERENCES runs (id) ON DELETE SET NULL,
    job_id TEXT,
    scope TEXT,
    owner TEXT,
    send_key TEXT,
    source TEXT NOT NULL CHECK (source IN ('final', 'send_message', 'alert', 'reply', 'cli')),
    status TEXT NOT NULL CHECK (status IN
        ('held', 'pending', 'sending', 'delivered', 'duplicate', 'merged', 'failed', 'unconfirmed', 'cancelled')),
    target TEXT NOT NULL,
    lane TEXT NOT NULL,
    place BIGINT,
    zone TEXT NOT NULL,
    on_uncertain TEXT NOT NULL,
    report_failure BOOLEAN NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    finished_at DOUBLE PRECISION,
    gateway TEXT,
    claim TEXT,
    part INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    resends INTEGER NOT NULL,
    doubt_since DOUBLE PRECISION,
    maybe_repeated BOOLEAN NOT NULL,
    message_ids TEXT NOT NULL,
    carried_by TEXT,
    report_at DOUBLE PRECISION,
    error TEXT,
    left_out TEXT,
    private TEXT,
    message TEXT NOT NULL,
    parts TEXT
);
CREATE UNIQUE INDEX deliveries_one_in_flight ON deliveries (lane) WHERE status = 'sending';
CREATE INDEX deliveries_queued ON deliveries (lane, place) WHERE status = 'pending';
CREATE INDEX deliveries_expiring ON deliveries (expires_at) WHERE status = 'pending';
CREATE INDEX deliveries_lost ON deliveries (seq) WHERE status IN ('failed', 'unconfirmed');
CREATE INDEX deliveries_to_report ON deliveries (report_at) WHERE report_at IS NOT NULL;
CREATE INDEX deliveries_by_run ON deliveries (run_id);
CREATE INDEX deliveries_by_job ON deliveries (job_id, seq) WHERE job_id IS NOT NULL;
CREATE INDEX deliveries_by_scope ON deliveries (scope) WHERE scope IS NOT NULL;
CREATE INDEX deliveries_by_key ON deliveries (send_key) WHERE send_key IS NOT NULL;

-- A row is written before the call, so one with no outcome is a call whose answer was lost.
CREATE TABLE attempts (
    seq BIGSERIAL PRIMARY KEY,
    delivery_id TEXT NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('send', 'check')),
    part INTEGER NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    finished_at DOUBLE PRECISION,
    outcome TEXT,
    detail TEXT,
    message_id TEXT
);
CREATE INDEX attempts_by_delivery ON attempts (delivery_id);
CREATE INDEX attempts_by_message ON attempts (message_id) WHERE message_id IS NOT NULL;

-- Copies of attached files, kept until they are sent.
CREATE TABLE attachments (
    seq BIGSERIAL PRIMARY KEY,
    delivery_id TEXT NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    data BYTEA NOT NULL,
    UNIQUE (delivery_id, name)
);
