-- The key of every message taken in, so that a retry finds it. `person` is set where it counts towards their rate.
CREATE TABLE inbox (
    name TEXT PRIMARY KEY,
    person TEXT,
    sent_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX inbox_by_person ON inbox (person, sent_at) WHERE person IS NOT NULL;

-- Messages for the agent, from when they are accepted until they are answered. One that has a gateway is running.
CREATE TABLE turns (
    seq BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    person TEXT NOT NULL,
    gateway TEXT,
    stopped BOOLEAN NOT NULL,
    remembered BOOLEAN NOT NULL,
    inbound TEXT NOT NULL
);
CREATE UNIQUE INDEX turns_one_running ON turns (conversation) WHERE gateway IS NOT NULL;
CREATE INDEX turns_by_conversation ON turns (conversation, seq);

-- What was said in each conversation, and the reply.
CREATE TABLE history (
    seq BIGSERIAL PRIMARY KEY,
    conversation TEXT NOT NULL,
    said_at DOUBLE PRECISION NOT NULL,
    said TEXT NOT NULL,
    reply TEXT NOT NULL
);
CREATE INDEX history_by_conversation ON history (conversation, seq);

-- Strangers who have been given a code.
CREATE TABLE pairings (
    person TEXT PRIMARY KEY,
    platform TEXT NOT NULL,
    name TEXT NOT NULL,
    code TEXT NOT NULL UNIQUE,
    expires_at DOUBLE PRECISION NOT NULL
);

-- A Slack reply names only its thread's first message, so a report further down is found by the thread.
CREATE INDEX deliveries_in_threads ON deliveries (target, seq) WHERE job_id IS NOT NULL AND target LIKE 'slack:%:%';
