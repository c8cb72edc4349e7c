--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: blocks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blocks (
    label text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL,
    referred_at bigint,
    settings text NOT NULL,
    content text
);


--
-- Name: claims; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.claims (
    consumer text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    claimant text NOT NULL COLLATE pg_catalog."C",
    is_job bigint NOT NULL,
    has_left bigint NOT NULL,
    used_at bigint NOT NULL
);


--
-- Name: condensations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.condensations (
    seq bigint NOT NULL,
    condensed text NOT NULL
);


--
-- Name: consumers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.consumers (
    name text NOT NULL COLLATE pg_catalog."C",
    declared bigint DEFAULT 0 NOT NULL,
    last_seen_at bigint NOT NULL,
    last_reader text,
    told_seq bigint DEFAULT 0 NOT NULL,
    read_at bigint
);


--
-- Name: counters; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.counters (
    name text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL
);


--
-- Name: deliveries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deliveries (
    consumer text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    urgency bigint,
    receipt text COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    tries bigint NOT NULL,
    last_try bigint NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    piece bigint,
    reminder text
);


--
-- Name: document_hosts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.document_hosts (
    source text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL
);


--
-- Name: documents; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.documents (
    source text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    version bigint DEFAULT 0 NOT NULL,
    hash bytea,
    stamp bigint,
    intent text
);


--
-- Name: drops; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.drops (
    source text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    dropped_at bigint,
    held_bytes bigint DEFAULT 0 NOT NULL,
    record_id text,
    field text,
    rule text,
    summary text,
    handle text,
    held text,
    held_raw bytea,
    sender text,
    cause text
);


--
-- Name: health; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.health (
    source text NOT NULL COLLATE pg_catalog."C",
    part text NOT NULL COLLATE pg_catalog."C",
    failures bigint NOT NULL,
    last_error text,
    remedy text,
    last_error_at bigint,
    last_success_at bigint,
    backoff_until bigint,
    has_credential bigint
);


--
-- Name: held_edits; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.held_edits (
    id bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    author text NOT NULL,
    hold text NOT NULL,
    base bigint NOT NULL,
    note text NOT NULL,
    created_at bigint NOT NULL,
    diff text NOT NULL,
    text bytea
);


--
-- Name: job_backoffs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.job_backoffs (
    job text NOT NULL COLLATE pg_catalog."C",
    group_key text NOT NULL COLLATE pg_catalog."C",
    failures bigint NOT NULL,
    until bigint NOT NULL
);


--
-- Name: job_runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.job_runs (
    id bigint NOT NULL,
    job text NOT NULL COLLATE pg_catalog."C",
    cause text NOT NULL,
    group_key text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint,
    messages bigint NOT NULL,
    receipt text COLLATE pg_catalog."C",
    error text,
    output text DEFAULT ''::text NOT NULL,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    answers_seq bigint,
    is_critical bigint DEFAULT 0 NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    scheduled_at bigint,
    burst_at bigint,
    draining bigint NOT NULL
);


--
-- Name: locks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.locks (
    name text NOT NULL COLLATE pg_catalog."C",
    turn bigint NOT NULL,
    expires_at bigint NOT NULL
);


--
-- Name: messages; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.messages (
    seq bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    ordinal bigint NOT NULL,
    revision bigint NOT NULL,
    size bigint NOT NULL,
    created_at bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    "timestamp" bigint NOT NULL,
    priority bigint NOT NULL,
    quiet bigint NOT NULL,
    record_type text NOT NULL,
    summary text NOT NULL,
    metadata text NOT NULL,
    content text NOT NULL,
    has_parts bigint DEFAULT 0 NOT NULL,
    thread text COLLATE pg_catalog."C",
    handle text,
    arrived_at bigint,
    sender text COLLATE pg_catalog."C",
    turn bigint
);


--
-- Name: model_use; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.model_use (
    day text NOT NULL,
    questions bigint NOT NULL,
    failures bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL
);


--
-- Name: notes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.notes (
    owner text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL,
    value text NOT NULL
);


--
-- Name: originals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.originals (
    seq bigint NOT NULL,
    raw bytea NOT NULL
);


--
-- Name: outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.outbox (
    id bigint NOT NULL,
    revision bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    seq bigint,
    once text COLLATE pg_catalog."C",
    counts_as text COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    entry text NOT NULL
);


--
-- Name: parts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.parts (
    seq bigint NOT NULL,
    part bigint NOT NULL,
    bytes bigint NOT NULL,
    characters bigint NOT NULL,
    name text NOT NULL,
    media_type text NOT NULL,
    problem text,
    text text NOT NULL,
    handle text,
    file bytea
);


--
-- Name: policies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.policies (
    subject text NOT NULL COLLATE pg_catalog."C",
    keep_for bigint NOT NULL,
    said_by text,
    rules text NOT NULL,
    stored_before bigint NOT NULL,
    dropped_before bigint NOT NULL,
    warned_seq bigint NOT NULL,
    warned_at bigint NOT NULL
);


--
-- Name: positions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.positions (
    consumer text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    ordinal bigint NOT NULL,
    lost bigint NOT NULL
);


--
-- Name: run_drops; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.run_drops (
    source text NOT NULL COLLATE pg_catalog."C",
    started_at bigint NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    dropped bigint NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runs (
    source text NOT NULL COLLATE pg_catalog."C",
    started_at bigint NOT NULL,
    fetched bigint DEFAULT 0 NOT NULL,
    ingested bigint DEFAULT 0 NOT NULL,
    dropped bigint DEFAULT 0 NOT NULL,
    error text,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL
);


--
-- Name: schema_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schema_version (
    version bigint NOT NULL
);


--
-- Name: search; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.search (
    seq bigint NOT NULL,
    words tsvector NOT NULL
);


--
-- Name: search_mends; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.search_mends (
    seq bigint NOT NULL,
    is_removed bigint NOT NULL
);


--
-- Name: sightings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sightings (
    source text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    seq bigint NOT NULL,
    hash bytea NOT NULL,
    version text,
    seen_at bigint NOT NULL
);


--
-- Name: skipped; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.skipped (
    consumer text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    after_seq bigint NOT NULL,
    through_seq bigint NOT NULL
);


--
-- Name: sources; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sources (
    name text NOT NULL COLLATE pg_catalog."C",
    version bigint DEFAULT 0 NOT NULL,
    cursor bytea,
    paused bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    dropped bigint DEFAULT 0 NOT NULL,
    head_seq bigint DEFAULT 0 NOT NULL,
    head_ordinal bigint DEFAULT 0 NOT NULL,
    removed_ordinal bigint DEFAULT 0 NOT NULL,
    low_seq bigint DEFAULT 0 NOT NULL,
    normal_seq bigint DEFAULT 0 NOT NULL,
    high_seq bigint DEFAULT 0 NOT NULL,
    critical_seq bigint DEFAULT 0 NOT NULL,
    erased bigint DEFAULT 0 NOT NULL
);


--
-- Name: tasks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tasks (
    kind text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    is_of_message bigint NOT NULL,
    hold text,
    tries bigint NOT NULL,
    created_at bigint NOT NULL,
    due_at bigint NOT NULL,
    payload text NOT NULL
);


--
-- Name: threads; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.threads (
    source text NOT NULL COLLATE pg_catalog."C",
    thread text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    spoke_at bigint NOT NULL,
    turn bigint NOT NULL
);


--
-- Name: tokens; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    hash bytea NOT NULL,
    access text NOT NULL,
    created_at bigint NOT NULL
);


--
-- Name: versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.versions (
    source text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    chain bigint NOT NULL,
    author text NOT NULL,
    note text NOT NULL,
    created_at bigint NOT NULL,
    hash bytea,
    change bigint,
    delta bytea NOT NULL
);


--
-- Data for Name: blocks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blocks VALUES ('ada/people', 'ada', NULL, '{"description":"","schema":{"type":"text"},"max_chars":null,"permission":"admin","shared":{"bob":"append"},"pinned":true,"archived":false,"viewport":null}', 'Bob
Cy');


--
-- Data for Name: claims; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.claims VALUES ('ada', '', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('ada', 'ci', '', 0, 0, 1798589598595643);
INSERT INTO public.claims VALUES ('ada', 'ci', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('bob', '', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('bob', 'ci', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('broken', '', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('broken', 'news', 'tidings.yaml', 1, 0, 0);
INSERT INTO public.claims VALUES ('cy', '', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('cy', 'ci', '', 0, 0, 1798589598819417);
INSERT INTO public.claims VALUES ('cy', 'ci', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('di', '', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('di', 'ci', '', 0, 0, 1798589598963825);
INSERT INTO public.claims VALUES ('di', 'ci', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('digest', '', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('digest', 'ci', 'tidings.yaml', 1, 0, 0);
INSERT INTO public.claims VALUES ('digest', 'news', 'tidings.yaml', 1, 0, 0);
INSERT INTO public.claims VALUES ('digest', 'notes', 'tidings.yaml', 1, 0, 0);
INSERT INTO public.claims VALUES ('digest', 'orders', 'tidings.yaml', 1, 0, 0);
INSERT INTO public.claims VALUES ('inbox', '', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('inbox', 'ci', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('inbox', 'news', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('inbox', 'notes', 'tidings.yaml', 0, 0, 0);
INSERT INTO public.claims VALUES ('inbox', 'orders', 'tidings.yaml', 0, 0, 0);


--
-- Data for Name: condensations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.condensations VALUES (5, 'The same news, many times.');


--
-- Data for Name: consumers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.consumers VALUES ('ada', 1, 1798589598595643, 'command line (operator)', 0, 1798589598595643);
INSERT INTO public.consumers VALUES ('bob', 1, 1798589595351253, NULL, 0, NULL);
INSERT INTO public.consumers VALUES ('broken', 1, 1798589600362909, 'job broken, run 2', 0, 1798589600362909);
INSERT INTO public.consumers VALUES ('cy', 1, 1798589598819417, 'command line (operator)', 0, 1798589598819417);
INSERT INTO public.consumers VALUES ('di', 1, 1798589598963825, 'command line (operator)', 0, 1798589598963825);
INSERT INTO public.consumers VALUES ('digest', 1, 1798589599881753, 'job digest, run 1', 0, 1798589599881753);
INSERT INTO public.consumers VALUES ('inbox', 1, 1798589595351253, NULL, 0, NULL);


--
-- Data for Name: counters; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.counters VALUES ('change', 2);
INSERT INTO public.counters VALUES ('cleaned_at', 1798589595351253);
INSERT INTO public.counters VALUES ('drop', 1);
INSERT INTO public.counters VALUES ('edit', 1);
INSERT INTO public.counters VALUES ('job_run', 2);
INSERT INTO public.counters VALUES ('leapt_at', 0);
INSERT INTO public.counters VALUES ('removals', 0);
INSERT INTO public.counters VALUES ('scrubbed', 0);
INSERT INTO public.counters VALUES ('seq', 8);
INSERT INTO public.counters VALUES ('witnessed_at', 0);
INSERT INTO public.counters VALUES ('indexed', 8);


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.deliveries VALUES ('broken', 'news', 5, 1, '3cae947503434f4898b448c3825730e8', 0, 0, 0, 1, NULL, NULL);
INSERT INTO public.deliveries VALUES ('broken', 'news', 6, 1, '3cae947503434f4898b448c3825730e8', 0, 0, 0, 1, NULL, NULL);
INSERT INTO public.deliveries VALUES ('cy', 'ci', 1, 2, 'd04259c384bb4cd3aae40c96d33b9d99', 1798589598927773, 1, 0, 0, NULL, NULL);
INSERT INTO public.deliveries VALUES ('di', 'ci', 1, 2, 'b5c23fc25990438f93fe0855b646372e', 1798589599501055, 2, 1, 0, NULL, NULL);


--
-- Data for Name: document_hosts; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: documents; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.documents VALUES ('@blocks', 'ada/people', 2, '\x1fbb13c3277b5f8d62b9071790fbf47d37e4b23f78cdf530de47e45c915772d9', NULL, NULL);
INSERT INTO public.documents VALUES ('notes', 'notes/plan.md', 1, '\x563f97d38e632899e46b318e6b99d1f390de89032a8132a81334cd82b8173a33', NULL, NULL);
INSERT INTO public.documents VALUES ('notes', 'notes/todo.md', 2, '\x7a50f03255591c61a695ac86e9ccc2246391fe8efb6bf9b11b8fd33db71da818', NULL, NULL);


--
-- Data for Name: drops; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.drops VALUES ('ci', 1, 'b2 ', 1798589595378988, 0, 'b2', 'branch', 'branch="scratch" matches deny pattern "scratch" (deny: {branch: ["scratch"]})', '', NULL, NULL, NULL, NULL, 'branch denies scratch');


--
-- Data for Name: health; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.health VALUES ('orders', 'pull', 0, NULL, NULL, NULL, 1798589598099247, NULL, NULL);


--
-- Data for Name: held_edits; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.held_edits VALUES (1, 'notes', 'notes/plan.md', 'ada', 'proposed', 1, 'edit', 1798589600925668, '', '\x776f726b0a');


--
-- Data for Name: job_backoffs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.job_backoffs VALUES ('broken', '', 1, 1798589627671462);


--
-- Data for Name: job_runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.job_runs VALUES (1, 'digest', 'manual', '', 'succeeded', 1798589599881331, 1798589599931776, 6, '6b18c5465ccb430581e6980fd2cb761a', NULL, 'done
', 0, 0, NULL, 0);
INSERT INTO public.job_runs VALUES (2, 'broken', 'manual', '', 'failed', 1798589600362532, 1798589600450614, 2, '3cae947503434f4898b448c3825730e8', 'ended with exit status: 1', '', 0, 0, NULL, 0);


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.jobs VALUES ('broken', NULL, NULL, 1);
INSERT INTO public.jobs VALUES ('digest', NULL, NULL, 0);


--
-- Data for Name: locks; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: messages; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.messages VALUES (1, 'ci', 1, 1, 65, 1798589595378988, 'b1', 1798589595377136, 2, 0, 'message', 'The build is red', '{"branch":"main","tries":[1,2.5]}', 'The build is red', 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.messages VALUES (2, 'ci', 2, 1, 33, 1798589595378988, 'b3', 1773480600000000, 1, 0, 'message', 'Not ASCII', '{}', 'Déjà vu in 東京都', 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.messages VALUES (3, 'ci', 3, 2, 38, 1798589595683746, 'b1', 1798589595677766, 1, 0, 'message', 'The build is green', '{}', 'The build is green', 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.messages VALUES (4, 'ci', 4, 1, 326, 1798589596204571, 'aafe14073ae855f9e7dd8180cbcd9a1a', 1798589596125528, 1, 0, 'mail_message', '[ci] Lunch — from Ada <ada@example.net>', '{"from":"Ada <ada@example.net>","from_address":"ada@example.net","from_addresses":["ada@example.net"],"subject":"Lunch","automated":false,"from_self":false,"sender_verified":false}', 'Subject: Lunch
From: Ada <ada@example.net>

At noon?', 0, NULL, NULL, NULL, 'ada@example.net', NULL);
INSERT INTO public.messages VALUES (5, 'news', 1, 1, 1173, 1798589597407180, '01a2c44b46dd738f8900d042ac45bb8d', 1798589597405733, 1, 0, 'message', 'The same news again. The same news again. The same news again. The same news again. The same news again. The same news …', '{}', 'The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again.', 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.messages VALUES (6, 'news', 2, 1, 587, 1798589597786622, 'dbccad8ba0614b274f956afd8aef39dc', 1798589597750543, 1, 0, 'mail_message', '[news] Terms — from Bob <bob@example.net>', '{"from":"Bob <bob@example.net>","from_address":"bob@example.net","from_addresses":["bob@example.net"],"subject":"Terms","attachments":["terms.txt"],"message_id":"terms@example.net","thread_id":"terms@example.net","automated":false,"from_self":false,"sender_verified":false}', 'Subject: Terms
From: Bob <bob@example.net>', 1, 'terms@example.net', NULL, NULL, 'bob@example.net', 1);
INSERT INTO public.messages VALUES (7, 'tidings', 1, 1, 84, 1798589600487281, '01a2c44b52e6765caab23697772a7ecc', 1798589600486161, 2, 0, 'job_failure', 'Job broken is failing', '{"job":"broken"}', 'Job broken is failing
ended with exit status: 1', 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.messages VALUES (8, 'tidings', 2, 1, 125, 1798589600927048, '01a2c44b549e768b846184ba52e4a059', 1798589600926841, 2, 0, 'approval_waiting', 'ada asks to edit notes/plan.md', '{"approval_id":"1"}', 'ada asks to edit notes/plan.md
`tidings approvals list` shows it, as edit 1.', 0, NULL, NULL, NULL, NULL, NULL);


--
-- Data for Name: model_use; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.model_use VALUES ('2026-12-30', 1, 0, 400, 7);


--
-- Data for Name: notes; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: originals; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.originals VALUES (4, '\x46726f6d3a20416461203c616461406578616d706c652e6e65743e0a5375626a6563743a204c756e63680a0a4174206e6f6f6e3f0a');
INSERT INTO public.originals VALUES (6, '\x46726f6d3a20426f62203c626f62406578616d706c652e6e65743e0a5375626a6563743a205465726d730a4d6573736167652d49443a203c7465726d73406578616d706c652e6e65743e0a436f6e74656e742d547970653a20746578742f706c61696e3b206e616d653d7465726d732e7478740a436f6e74656e742d446973706f736974696f6e3a206174746163686d656e743b2066696c656e616d653d7465726d732e7478740a0a546865206e6f7469636520706572696f642069732061206d6f6e74682e0a');


--
-- Data for Name: outbox; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: parts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.parts VALUES (6, 1, 30, 30, 'terms.txt', 'text/plain', NULL, 'The notice period is a month.
', NULL, NULL);


--
-- Data for Name: policies; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.policies VALUES ('@consumers', 7776000000000, NULL, '', 0, 0, 0, 0);
INSERT INTO public.policies VALUES ('ci', 3153600000000000, 'tidings.yaml', 'd18701f2f31228abe9e5f0d6b48a3a8b9ef55660ba7f174ff5c2e809841a530d', 0, 0, 0, 0);
INSERT INTO public.policies VALUES ('news', 3153600000000000, 'tidings.yaml', 'af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262', 0, 0, 0, 0);
INSERT INTO public.policies VALUES ('notes', 3153600000000000, 'tidings.yaml', 'af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262', 0, 0, 0, 0);
INSERT INTO public.policies VALUES ('orders', 3153600000000000, 'tidings.yaml', 'af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262', 0, 0, 0, 0);
INSERT INTO public.policies VALUES ('tidings', 3153600000000000, 'tidings.yaml', 'af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262', 0, 0, 0, 0);


--
-- Data for Name: positions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.positions VALUES ('ada', 'ci', 2, 2, 0);
INSERT INTO public.positions VALUES ('broken', 'news', 6, 2, 0);
INSERT INTO public.positions VALUES ('cy', 'ci', 1, 1, 0);
INSERT INTO public.positions VALUES ('di', 'ci', 1, 1, 0);
INSERT INTO public.positions VALUES ('digest', 'ci', 4, 4, 0);
INSERT INTO public.positions VALUES ('digest', 'news', 6, 2, 0);


--
-- Data for Name: run_drops; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.run_drops VALUES ('ci', 1798589595376356, 'branch', 1);


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.runs VALUES ('ci', 1798589595376356, 3, 2, 1, NULL, 0, 0);
INSERT INTO public.runs VALUES ('ci', 1798589595676118, 1, 1, 0, NULL, 0, 0);
INSERT INTO public.runs VALUES ('ci', 1798589596061549, 1, 1, 0, NULL, 0, 0);
INSERT INTO public.runs VALUES ('news', 1798589597404344, 1, 1, 0, NULL, 400, 7);
INSERT INTO public.runs VALUES ('news', 1798589597747600, 1, 1, 0, NULL, 0, 0);
INSERT INTO public.runs VALUES ('orders', 1798589598053794, 0, 0, 0, NULL, 0, 0);
INSERT INTO public.runs VALUES ('tidings', 1798589580000000, 2, 2, 0, NULL, 0, 0);


--
-- Data for Name: schema_version; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.schema_version VALUES (1);
INSERT INTO public.schema_version VALUES (2);
INSERT INTO public.schema_version VALUES (3);
INSERT INTO public.schema_version VALUES (4);
INSERT INTO public.schema_version VALUES (5);
INSERT INTO public.schema_version VALUES (6);
INSERT INTO public.schema_version VALUES (7);
INSERT INTO public.schema_version VALUES (8);
INSERT INTO public.schema_version VALUES (9);
INSERT INTO public.schema_version VALUES (10);
INSERT INTO public.schema_version VALUES (11);


--
-- Data for Name: search; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.search VALUES (1, '''build'':7,12 ''is'':8,13 ''red'':9,14 ''the'':6,11 ''§'':5,10,15 ''§b11x0'':31 ''§b14x0'':32 ''§b17x0'':33 ''§h0x499608'':16 ''§h12x121'':19 ''§h16x7'':20 ''§h4x31225'':17 ''§h8x1951'':18 ''§sbuild'':2 ''§sis'':3 ''§sred'':4 ''§sthe'':1 ''¶0a7225ac5d2072'':21 ''¶14c777959e51fd'':25 ''¶4cacbd99caabe3'':23 ''¶60bd71158568b6'':28 ''¶61b7e5a8333355'':26 ''¶84102cd8e125fc'':22 ''¶84454326c7b23d'':30 ''¶8bf86c06407cd3'':24 ''¶c88ec210b3455e'':27 ''¶ee5f0120bc2a49'':29');
INSERT INTO public.search VALUES (2, '''ascii'':5 ''deja'':7 ''in'':9 ''not'':4 ''vu'':8 ''§'':3,6,13 ''§b11x0'':24 ''§b14x0'':25 ''§b17x0'':26 ''§h0x492633'':14 ''§h12x120'':17 ''§h16x7'':18 ''§h4x30789'':15 ''§h8x1924'':16 ''§sascii'':2 ''§snot'':1 ''¶0a7225ac5d2072'':19 ''¶14c777959e51fd'':23 ''¶4cacbd99caabe3'':21 ''¶84102cd8e125fc'':20 ''¶8bf86c06407cd3'':22 ''京'':11 ''東'':10 ''都'':12');
INSERT INTO public.search VALUES (3, '''build'':7,12 ''green'':9,14 ''is'':8,13 ''the'':6,11 ''§'':5,10,15 ''§b11x0'':26 ''§b14x0'':27 ''§b17x0'':28 ''§h0x499608'':16 ''§h12x121'':19 ''§h16x7'':20 ''§h4x31225'':17 ''§h8x1951'':18 ''§sbuild'':2 ''§sgreen'':4 ''§sis'':3 ''§sthe'':1 ''¶0a7225ac5d2072'':21 ''¶14c777959e51fd'':25 ''¶4cacbd99caabe3'':23 ''¶84102cd8e125fc'':22 ''¶8bf86c06407cd3'':24');
INSERT INTO public.search VALUES (4, '''ada'':14,15 ''at'':19 ''example'':16 ''lunch'':12 ''net'':17 ''noon'':20 ''§'':5,9,11,13,18,21 ''§b11x0'':50 ''§b14x0'':51 ''§b17x0'':52 ''§fada'':1,2,6 ''§fexample'':3,7 ''§fnet'':4,8 ''§h0x499608'':24 ''§h12x121'':27 ''§h16x7'':28 ''§h4x31225'':25 ''§h8x1951'':26 ''§slunch'':10 ''¬exampl'':22 ''¬§fexampl'':23 ''¶0a596d3a7fcbce'':49 ''¶0a7225ac5d2072'':29 ''¶0e28b4b00442f1'':39 ''¶20efbd74e4397b'':38 ''¶377f12429f5060'':42 ''¶39eabbf192cc7f'':41 ''¶4252227fc1a389'':45 ''¶4b0d7e461d49bf'':36 ''¶4cacbd99caabe3'':33 ''¶56562ca90e1e16'':44 ''¶69f7c667a20bc6'':47 ''¶84102cd8e125fc'':32 ''¶8bf86c06407cd3'':34 ''¶94545a41488fee'':30,31 ''¶9c91782afc7378'':35 ''¶a605cc398e93a6'':46 ''¶ca4b6dd35fbf96'':37 ''¶cb078bd61274b2'':48 ''¶d3897129777577'':43 ''¶e4043261e3c009'':40');
INSERT INTO public.search VALUES (5, '''again'':28,32,36,40,44,52,56,60,64,68,72,76,80,84,88,92,96,100,104,108,112,116,120,124,128,132,136,140,144,148,152,156,160,164,168,172,176,180,184,188,192,196,200,204,208,212,216,220,224,228,232,236,240,244,248 ''news'':27,31,35,39,43,47,51,55,59,63,67,71,75,79,83,87,91,95,99,103,107,111,115,119,123,127,131,135,139,143,147,151,155,159,163,167,171,175,179,183,187,191,195,199,203,207,211,215,219,223,227,231,235,239,243,247 ''same'':26,30,34,38,42,46,50,54,58,62,66,70,74,78,82,86,90,94,98,102,106,110,114,118,122,126,130,134,138,142,146,150,154,158,162,166,170,174,178,182,186,190,194,198,202,206,210,214,218,222,226,230,234,238,242,246 ''the'':25,29,33,37,41,45,49,53,57,61,65,69,73,77,81,85,89,93,97,101,105,109,113,117,121,125,129,133,137,141,145,149,153,157,161,165,169,173,177,181,185,189,193,197,201,205,209,213,217,221,225,229,233,237,241,245 ''§'':24,48,249 ''§b11x0'':260 ''§b14x0'':261 ''§b17x0'':262 ''§h0x499608'':250 ''§h12x121'':253 ''§h16x7'':254 ''§h4x31225'':251 ''§h8x1951'':252 ''§sagain'':4,8,12,16,20 ''§snews'':3,7,11,15,19,23 ''§ssame'':2,6,10,14,18,22 ''§sthe'':1,5,9,13,17,21 ''¶14c777959e51fd'':259 ''¶769dad6ef7ab29'':255 ''¶84102cd8e125fc'':256 ''¶8bf86c06407cd3'':258 ''¶9c0a97e36cc620'':257');
INSERT INTO public.search VALUES (6, '''a'':30 ''bob'':17,18 ''example'':19 ''is'':29 ''month'':31 ''net'':20 ''notice'':27 ''period'':28 ''terms'':15,23 ''the'':26 ''txt'':24 ''§'':5,9,11,14,16,21,22,25,32 ''§attachment'':45 ''§b11x0'':72 ''§b14x0'':73 ''§b17x0'':74 ''§fbob'':1,2,6 ''§fexample'':3,7 ''§fnet'':4,8 ''§h0x499608'':39 ''§h12x121'':42 ''§h16x7'':43 ''§h4x31225'':40 ''§h8x1951'':41 ''§nterms'':12 ''§ntxt'':13 ''§sterms'':10 ''¬exampl'':37 ''¬notic'':38 ''¬term'':36 ''¬§fexampl'':35 ''¬§nterm'':33 ''¬§sterm'':34 ''¶0a596d3a7fcbce'':71 ''¶1f5cba83de2f3c'':63 ''¶20efbd74e4397b'':54 ''¶2184d8f2dbda79'':53 ''¶21dbb84dec8c18'':57 ''¶377f12429f5060'':58 ''¶4252227fc1a389'':67 ''¶4b0d7e461d49bf'':52 ''¶56562ca90e1e16'':66 ''¶69f7c667a20bc6'':69 ''¶769dad6ef7ab29'':44 ''¶84102cd8e125fc'':48 ''¶8bf86c06407cd3'':50 ''¶949a463591b8b5'':46,47 ''¶9c0a97e36cc620'':49 ''¶9c91782afc7378'':51 ''¶a605cc398e93a6'':68 ''¶b079ed95e52b8c'':55 ''¶b98f2836564823'':60 ''¶bddfb48b80a52e'':62 ''¶c0b42ed2f63440'':65 ''¶cb078bd61274b2'':70 ''¶ce6a0c3bcb7015'':61 ''¶e3df042e51962f'':64 ''¶e4043261e3c009'':56 ''¶e7bbdf907d78d4'':59');
INSERT INTO public.search VALUES (7, '''1'':19 ''broken'':7,12 ''ended'':15 ''exit'':17 ''failing'':9,14 ''is'':8,13 ''job'':6,11 ''status'':18 ''with'':16 ''§'':5,10,20 ''§b11x0'':36 ''§b14x0'':37 ''§b17x0'':38 ''§h0x499608'':24 ''§h12x121'':27 ''§h16x7'':28 ''§h4x31225'':25 ''§h8x1951'':26 ''§sbroken'':2 ''§sfailing'':4 ''§sis'':3 ''§sjob'':1 ''¬end'':23 ''¬fail'':22 ''¬§sfail'':21 ''¶0ac37de99f5c2b'':29 ''¶322ce4625bb577'':35 ''¶413d5262288543'':34 ''¶50fe6d3e32f544'':33 ''¶582bf5b330722b'':31 ''¶84102cd8e125fc'':30 ''¶8bf86c06407cd3'':32');
INSERT INTO public.search VALUES (8, '''1'':31 ''ada'':9,17 ''approvals'':25 ''as'':29 ''asks'':10,18 ''edit'':12,20,30 ''it'':28 ''list'':26 ''md'':15,23 ''notes'':13,21 ''plan'':14,22 ''shows'':27 ''tidings'':24 ''to'':11,19 ''§'':8,16,32 ''§b11x0'':52 ''§b14x0'':53 ''§b17x0'':54 ''§h0x499608'':40 ''§h12x121'':43 ''§h16x7'':44 ''§h4x31225'':41 ''§h8x1951'':42 ''§sada'':1 ''§sasks'':2 ''§sedit'':4 ''§smd'':7 ''§snotes'':5 ''§splan'':6 ''§sto'':3 ''¬approv'':33 ''¬ask'':39 ''¬note'':36 ''¬show'':34 ''¬tide'':35 ''¬§sask'':37 ''¬§snote'':38 ''¶0ac37de99f5c2b'':45 ''¶2eb6146f8f68eb'':50 ''¶582bf5b330722b'':47 ''¶84102cd8e125fc'':46 ''¶8bf86c06407cd3'':48 ''¶961b48662663a5'':51 ''¶f5c6819ea01897'':49');


--
-- Data for Name: search_mends; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: sightings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sightings VALUES ('ci', '

a439d9bb55f8e344f6f44be5', 0, 4, '\x', NULL, 1798589596204571);
INSERT INTO public.sightings VALUES ('ci', 'aafe14073ae855f9e7dd8180cbcd9a1a', 1, 4, '\x', NULL, 1798589596204571);
INSERT INTO public.sightings VALUES ('ci', 'b1', 2, 3, '\x25de7f25d5bfb8bf1f6442814467478c', NULL, 1798589595683746);
INSERT INTO public.sightings VALUES ('ci', 'b3', 1, 2, '\x224e4fd400609eb08496356b87e8b154', NULL, 1798589595378988);
INSERT INTO public.sightings VALUES ('news', '

3889b39074d951dff316ee07', 0, 6, '\x', NULL, 1798589597786622);
INSERT INTO public.sightings VALUES ('news', '

7488cfc7167ca5e6b14b8689', 0, 6, '\x', NULL, 1798589597786622);
INSERT INTO public.sightings VALUES ('news', '
6fefa73557fe0a0b0a747ab843e8f871', 1, 6, '\x', NULL, 1798589597786622);
INSERT INTO public.sightings VALUES ('news', '01a2c44b46dd738f8900d042ac45bb8d', 1, 5, '\x1c6a15f7831098f76da4d8811aadb1b1', NULL, 1798589597407180);
INSERT INTO public.sightings VALUES ('news', 'dbccad8ba0614b274f956afd8aef39dc', 1, 6, '\x', NULL, 1798589597786622);
INSERT INTO public.sightings VALUES ('tidings', '01a2c44b52e6765caab23697772a7ecc', 1, 7, '\x', NULL, 1798589600487281);
INSERT INTO public.sightings VALUES ('tidings', '01a2c44b549e768b846184ba52e4a059', 1, 8, '\x', NULL, 1798589600927048);


--
-- Data for Name: skipped; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: sources; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sources VALUES ('ci', 4, NULL, 0, 462, 1, 4, 4, 0, 0, 4, 1, 0, 0);
INSERT INTO public.sources VALUES ('news', 4, NULL, 0, 1760, 0, 6, 2, 0, 0, 6, 0, 0, 0);
INSERT INTO public.sources VALUES ('orders', 1, '\x706167652d37', 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.sources VALUES ('tidings', 2, NULL, 0, 209, 0, 8, 2, 0, 0, 0, 8, 0, 0);


--
-- Data for Name: tasks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tasks VALUES ('edit', 'notes', 1, 0, 'human', 0, 1798589600925741, 1798589600925741, '{"source":"notes","path":"notes/plan.md","author":"ada","diff":"--- notes/plan.md\n+++ notes/plan.md\n@@ -1 +1 @@\n-rest\n+work\n"}');


--
-- Data for Name: threads; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.threads VALUES ('news', 'terms@example.net', 6, 1798589597750543, 1);


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tokens VALUES ('reader', '8eda35a37124', '\x88842bc32b713ddc43f30aa4acc7c5e721fe2f2fb060b72074f1c21bee2d4f00', '{"can":["read"],"consumer":null,"sources":["ci"]}', 1798589601857514);


--
-- Data for Name: versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.versions VALUES ('notes', 'notes/todo.md', 1, 1, 'outside', '', 1798589600754158, '\x31efbe1b52d532ffb0d63c74ba50af0a199b1248939e95cbc7cc7c1fb887b167', 1, '\x6c6f726f000000000000000000000000387facd00003910000004c4f524f00000600060110010100000000000000010100000000001001c0b2a2b30d0001076f75747369646506010401020000050474657874000e01040201000201000201050201060007066d696c6b0d0a000200667201010a000200767601010c00004d0055000300d419e59301000000050000000c0000000000000000010000000000020076769628d5876e000000510000004c4f524f00020100066d696c6b0d0a010100000000000000030402010002010002010002010c0000000001005a03197b0100000005000000060082047465787400060082047465787465343e6f3000000000000000');
INSERT INTO public.versions VALUES ('notes', 'notes/todo.md', 2, 1, 'ada', 'edit', 1798589600787071, '\x7a50f03255591c61a695ac86e9ccc2246391fe8efb6bf9b11b8fd33db71da818', NULL, '\x6c6f726f0000000000000000000000006d668be800044806040604011101010000000000000000010100000000000c01c0b2a2b30d00010361646106010401020000050474657874000e01040201000201000201050201040005046f617420');
INSERT INTO public.versions VALUES ('notes', 'notes/plan.md', 1, 1, 'outside', '', 1798589600913867, '\x563f97d38e632899e46b318e6b99d1f390de89032a8132a81334cd82b8173a33', 2, '\x6c6f726f000000000000000000000000af44f3830003900000004c4f524f00000500050110010100000000000000010100000000001001c0b2a2b30d0001076f75747369646506010401020000050474657874000e0104020100020100020105020105000605726573740a0002006672010108000200767601010a00004c00540003008e34731701000000050000000c0000000000000000010000000000020076769628d5876d000000500000004c4f524f0002010005726573740a010100000000000000030402010002010002010002010a0000000001003ae22e3c0100000005000000060082047465787400060082047465787465343e6f2f00000000000000');
INSERT INTO public.versions VALUES ('@blocks', 'ada/people', 1, 1, 'ada', 'create', 1798589601187034, '\x5de9928c11db86ccf10510f2ec20a3fd0e76850b65bda31c4a365c00aed10a79', NULL, '\x6c6f726f000000000000000000000000c4c0836c00038a0000004c4f524f00000300030110010100000000000000010100000000000c01c2b2a2b30d00010361646106010401020000050474657874000e0104020100020100020105020103000403426f6200020066720101040002007676010106000046004e0003009ac908b001000000050000000c0000000000000000010000000000020076769628d587670000004e0000004c4f524f0002010003426f62010100000000000000030402010002010002010002010600000000010076fcb6500100000005000000060082047465787400060082047465787465343e6f2d00000000000000');
INSERT INTO public.versions VALUES ('@blocks', 'ada/people', 2, 1, 'ada', 'append', 1798589601406990, '\x1fbb13c3277b5f8d62b9071790fbf47d37e4b23f78cdf530de47e45c915772d9', NULL, '\x6c6f726f000000000000000000000000864b47a400044703030303011101010000000000000000010100000000000c01c2b2a2b30d00010361646106010401020000050474657874000e01040201000201060201050201030004030a4379');


--
-- Name: blocks blocks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blocks
    ADD CONSTRAINT blocks_pkey PRIMARY KEY (label);


--
-- Name: claims claims_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (consumer, source, claimant);


--
-- Name: condensations condensations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.condensations
    ADD CONSTRAINT condensations_pkey PRIMARY KEY (seq);


--
-- Name: consumers consumers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.consumers
    ADD CONSTRAINT consumers_pkey PRIMARY KEY (name);


--
-- Name: counters counters_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name);


--
-- Name: deliveries deliveries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (consumer, source, seq);


--
-- Name: document_hosts document_hosts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.document_hosts
    ADD CONSTRAINT document_hosts_pkey PRIMARY KEY (source);


--
-- Name: documents documents_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (source, path);


--
-- Name: drops drops_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.drops
    ADD CONSTRAINT drops_pkey PRIMARY KEY (source, number);


--
-- Name: drops drops_source_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.drops
    ADD CONSTRAINT drops_source_key_key UNIQUE (source, key);


--
-- Name: health health_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.health
    ADD CONSTRAINT health_pkey PRIMARY KEY (source, part);


--
-- Name: held_edits held_edits_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.held_edits
    ADD CONSTRAINT held_edits_pkey PRIMARY KEY (id);


--
-- Name: job_backoffs job_backoffs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.job_backoffs
    ADD CONSTRAINT job_backoffs_pkey PRIMARY KEY (job, group_key);


--
-- Name: job_runs job_runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.job_runs
    ADD CONSTRAINT job_runs_pkey PRIMARY KEY (id);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);


--
-- Name: locks locks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (name);


--
-- Name: messages messages_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (seq);


--
-- Name: model_use model_use_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.model_use
    ADD CONSTRAINT model_use_pkey PRIMARY KEY (day);


--
-- Name: notes notes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (owner, key);


--
-- Name: originals originals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.originals
    ADD CONSTRAINT originals_pkey PRIMARY KEY (seq);


--
-- Name: outbox outbox_once_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_once_key UNIQUE (once);


--
-- Name: outbox outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);


--
-- Name: parts parts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (seq, part);


--
-- Name: policies policies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.policies
    ADD CONSTRAINT policies_pkey PRIMARY KEY (subject);


--
-- Name: positions positions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.positions
    ADD CONSTRAINT positions_pkey PRIMARY KEY (consumer, source);


--
-- Name: run_drops run_drops_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.run_drops
    ADD CONSTRAINT run_drops_pkey PRIMARY KEY (source, started_at, rule);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (source, started_at);


--
-- Name: schema_version schema_version_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schema_version
    ADD CONSTRAINT schema_version_pkey PRIMARY KEY (version);


--
-- Name: search_mends search_mends_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.search_mends
    ADD CONSTRAINT search_mends_pkey PRIMARY KEY (seq, is_removed);


--
-- Name: search search_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.search
    ADD CONSTRAINT search_pkey PRIMARY KEY (seq);


--
-- Name: sightings sightings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (source, id);


--
-- Name: skipped skipped_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.skipped
    ADD CONSTRAINT skipped_pkey PRIMARY KEY (consumer, source, after_seq);


--
-- Name: sources sources_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (name);


--
-- Name: tasks tasks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (key, kind, number);


--
-- Name: threads threads_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (source, thread);


--
-- Name: tokens tokens_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_id_key UNIQUE (id);


--
-- Name: tokens tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);


--
-- Name: versions versions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_pkey PRIMARY KEY (source, path, version);


--
-- Name: deliveries_by_receipt; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_by_receipt ON public.deliveries USING btree (receipt, seq);


--
-- Name: held_edits_by_path; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX held_edits_by_path ON public.held_edits USING btree (source, path);


--
-- Name: job_runs_by_answer; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX job_runs_by_answer ON public.job_runs USING btree (job, group_key, answers_seq) WHERE (answers_seq IS NOT NULL);


--
-- Name: job_runs_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX job_runs_by_time ON public.job_runs USING btree (job, started_at);


--
-- Name: job_runs_open; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX job_runs_open ON public.job_runs USING btree (job, id) WHERE (finished_at IS NULL);


--
-- Name: messages_by_arrival; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_arrival ON public.messages USING btree (source, arrived_at, seq) WHERE (arrived_at IS NOT NULL);


--
-- Name: messages_by_sender; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_sender ON public.messages USING btree (source, sender, seq) WHERE (sender IS NOT NULL);


--
-- Name: messages_by_source; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_source ON public.messages USING btree (source, seq);


--
-- Name: messages_by_thread; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_thread ON public.messages USING btree (source, thread, seq) WHERE (thread IS NOT NULL);


--
-- Name: messages_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_time ON public.messages USING btree (source, "timestamp", seq);


--
-- Name: messages_dated_ahead; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_dated_ahead ON public.messages USING btree (source, arrived_at, seq) WHERE (arrived_at < "timestamp");


--
-- Name: notes_by_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX notes_by_expiry ON public.notes USING btree (expires_at);


--
-- Name: outbox_by_cap; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outbox_by_cap ON public.outbox USING btree (source, counts_as, created_at) WHERE (counts_as IS NOT NULL);


--
-- Name: outbox_by_source; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outbox_by_source ON public.outbox USING btree (source, id);


--
-- Name: search_by_word; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX search_by_word ON public.search USING gin (words);


--
-- Name: tasks_held; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tasks_held ON public.tasks USING btree (number) WHERE (hold IS NOT NULL);


--
-- Name: threads_by_turn; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX threads_by_turn ON public.threads USING btree (source, turn, spoke_at);


--
-- Name: versions_by_change; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX versions_by_change ON public.versions USING btree (source, change) WHERE (change IS NOT NULL);


--
-- Name: versions_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX versions_by_time ON public.versions USING btree (created_at) WHERE ((version > 1) OR (author <> 'outside'::text));


--
-- PostgreSQL database dump complete
--


