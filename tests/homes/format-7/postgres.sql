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
    last_reader text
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
    last_try bigint NOT NULL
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
    key text NOT NULL COLLATE pg_catalog."C"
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
    answers_seq bigint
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
    handle text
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
    text text NOT NULL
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
    critical_seq bigint DEFAULT 0 NOT NULL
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
-- Data for Name: condensations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.condensations VALUES (5, 'The same news, fifty times.');


--
-- Data for Name: consumers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.consumers VALUES ('ada', 1, 1798713404722332, 'command line (operator)');
INSERT INTO public.consumers VALUES ('bob', 1, 1798713404243244, NULL);
INSERT INTO public.consumers VALUES ('broken', 1, 1798713404944799, 'job broken, run 2');
INSERT INTO public.consumers VALUES ('cy', 1, 1798713404788396, 'command line (operator)');
INSERT INTO public.consumers VALUES ('digest', 1, 1798713404864731, 'job digest, run 1');
INSERT INTO public.consumers VALUES ('inbox', 1, 1798713404243244, NULL);


--
-- Data for Name: counters; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.counters VALUES ('change', 2);
INSERT INTO public.counters VALUES ('cleaned_at', 1798713404246760);
INSERT INTO public.counters VALUES ('drop', 1);
INSERT INTO public.counters VALUES ('edit', 1);
INSERT INTO public.counters VALUES ('job_run', 2);
INSERT INTO public.counters VALUES ('seq', 7);
INSERT INTO public.counters VALUES ('indexed', 7);


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.deliveries VALUES ('broken', 'news', 5, 1, 'c46a14e707ed4fe288817c22181b4424', 1798713404949986, 0, 0);
INSERT INTO public.deliveries VALUES ('cy', 'ci', 1, 2, '984c5fe98a7543ed96d42ea7ca3d1565', 1798713404891581, 1, 0);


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

INSERT INTO public.drops VALUES ('ci', 1, 'b2 ');


--
-- Data for Name: health; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.health VALUES ('orders', 'pull', 0, NULL, NULL, NULL, 1798713404600109, NULL, NULL);


--
-- Data for Name: held_edits; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.held_edits VALUES (1, 'notes', 'notes/plan.md', 'ada', 'proposed', 1, 'edit', 1798713405077053, '', '\x776f726b0a');


--
-- Data for Name: job_backoffs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.job_backoffs VALUES ('broken', '', 1, 1798713434444932);


--
-- Data for Name: job_runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.job_runs VALUES (1, 'digest', 'manual', '', 'succeeded', 1798713404864414, 1798713404871170, 5, '6b5c12fad86a4ee19fb73b8454c043ee', NULL, 'done
', 0, 0, NULL);
INSERT INTO public.job_runs VALUES (2, 'broken', 'manual', '', 'failed', 1798713404944504, 1798713404949700, 1, 'c46a14e707ed4fe288817c22181b4424', 'ended with exit status: 1', '', 0, 0, NULL);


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

INSERT INTO public.messages VALUES (1, 'ci', 1, 1, 65, 1798713404253313, 'b1', 1798713404251997, 2, 0, 'message', 'The build is red', '{"branch":"main","tries":[1,2.5]}', 'The build is red', 0, NULL, NULL);
INSERT INTO public.messages VALUES (2, 'ci', 2, 1, 33, 1798713404253313, 'b3', 1773480600000000, 1, 0, 'message', 'Not ASCII', '{}', 'Déjà vu in 東京都', 0, NULL, NULL);
INSERT INTO public.messages VALUES (3, 'ci', 3, 2, 38, 1798713404327650, 'b1', 1798713404327110, 1, 0, 'message', 'The build is green', '{}', 'The build is green', 0, NULL, NULL);
INSERT INTO public.messages VALUES (4, 'ci', 4, 1, 326, 1798713404420157, 'aafe14073ae855f9e7dd8180cbcd9a1a', 1798713404419047, 1, 0, 'mail_message', '[ci] Lunch — from Ada <ada@example.net>', '{"from":"Ada <ada@example.net>","from_address":"ada@example.net","from_addresses":["ada@example.net"],"subject":"Lunch","automated":false,"from_self":false,"sender_verified":false}', 'Subject: Lunch
From: Ada <ada@example.net>

At noon?', 0, NULL, NULL);
INSERT INTO public.messages VALUES (5, 'news', 1, 1, 1173, 1798713404484061, '01a2cbac6c43716ba5579f03574f1dc9', 1798713404483222, 1, 0, 'message', 'The same news again. The same news again. The same news again. The same news again. The same news again. The same news …', '{}', 'The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again. The same news again.', 0, NULL, NULL);
INSERT INTO public.messages VALUES (6, 'tidings', 1, 1, 84, 1798713404952027, '01a2cbac6e177006afa95daa9cc6c44c', 1798713404951466, 2, 0, 'job_failure', 'Job broken is failing', '{"job":"broken"}', 'Job broken is failing
ended with exit status: 1', 0, NULL, NULL);
INSERT INTO public.messages VALUES (7, 'tidings', 2, 1, 125, 1798713405078624, '01a2cbac6e967111aca4c1e89355b58b', 1798713405078112, 2, 0, 'approval_waiting', 'ada asks to edit notes/plan.md', '{"approval_id":"1"}', 'ada asks to edit notes/plan.md
`tidings approvals list` shows it, as edit 1.', 0, NULL, NULL);


--
-- Data for Name: model_use; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.model_use VALUES ('2026-12-31', 1, 0, 300, 8);


--
-- Data for Name: notes; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: originals; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.originals VALUES (4, '\x46726f6d3a20416461203c616461406578616d706c652e6e65743e0a5375626a6563743a204c756e63680a0a4174206e6f6f6e3f0a');


--
-- Data for Name: parts; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: positions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.positions VALUES ('ada', 'ci', 2, 2, 0);
INSERT INTO public.positions VALUES ('broken', 'news', 5, 1, 0);
INSERT INTO public.positions VALUES ('cy', 'ci', 1, 1, 0);
INSERT INTO public.positions VALUES ('digest', 'ci', 4, 4, 0);
INSERT INTO public.positions VALUES ('digest', 'news', 5, 1, 0);


--
-- Data for Name: run_drops; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.run_drops VALUES ('ci', 1798713404250820, 'branch', 1);


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.runs VALUES ('ci', 1798713404250820, 3, 2, 1, NULL, 0, 0);
INSERT INTO public.runs VALUES ('ci', 1798713404326420, 1, 1, 0, NULL, 0, 0);
INSERT INTO public.runs VALUES ('ci', 1798713404401230, 1, 1, 0, NULL, 0, 0);
INSERT INTO public.runs VALUES ('news', 1798713404482709, 1, 1, 0, NULL, 300, 8);
INSERT INTO public.runs VALUES ('orders', 1798713404589389, 0, 0, 0, NULL, 0, 0);
INSERT INTO public.runs VALUES ('tidings', 1798713360000000, 2, 2, 0, NULL, 0, 0);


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


--
-- Data for Name: search; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.search VALUES (1, '''build'':2,6 ''is'':3,7 ''red'':4,8 ''the'':1,5');
INSERT INTO public.search VALUES (2, '''ascii'':2 ''deja'':3 ''in'':5 ''not'':1 ''vu'':4 ''京'':7 ''東'':6 ''都'':8');
INSERT INTO public.search VALUES (3, '''build'':2,6 ''green'':4,8 ''is'':3,7 ''the'':1,5');
INSERT INTO public.search VALUES (4, '''ada'':4,5,11,12 ''at'':15 ''ci'':1 ''exampl'':6,13 ''from'':3,10 ''lunch'':2,9 ''net'':7,14 ''noon'':16 ''subject'':8');
INSERT INTO public.search VALUES (5, '''again'':4,8,12,16,20,27,31,35,39,43,47,51,55,59,63,67,71,75,79,83,87,91,95,99,103,107,111,115,119,123,127,131,135,139,143,147,151,155,159,163,167,171,175,179,183,187,191,195,199,203,207,211,215,219,223 ''news'':3,7,11,15,19,23,26,30,34,38,42,46,50,54,58,62,66,70,74,78,82,86,90,94,98,102,106,110,114,118,122,126,130,134,138,142,146,150,154,158,162,166,170,174,178,182,186,190,194,198,202,206,210,214,218,222 ''same'':2,6,10,14,18,22,25,29,33,37,41,45,49,53,57,61,65,69,73,77,81,85,89,93,97,101,105,109,113,117,121,125,129,133,137,141,145,149,153,157,161,165,169,173,177,181,185,189,193,197,201,205,209,213,217,221 ''the'':1,5,9,13,17,21,24,28,32,36,40,44,48,52,56,60,64,68,72,76,80,84,88,92,96,100,104,108,112,116,120,124,128,132,136,140,144,148,152,156,160,164,168,172,176,180,184,188,192,196,200,204,208,212,216,220');
INSERT INTO public.search VALUES (6, '''1'':13 ''broken'':2,6 ''end'':9 ''exit'':11 ''fail'':4,8 ''is'':3,7 ''job'':1,5 ''status'':12 ''with'':10');
INSERT INTO public.search VALUES (7, '''1'':22 ''ada'':1,8 ''approv'':16 ''as'':20 ''ask'':2,9 ''edit'':4,11,21 ''it'':19 ''list'':17 ''md'':7,14 ''note'':5,12 ''plan'':6,13 ''show'':18 ''tide'':15 ''to'':3,10');


--
-- Data for Name: search_mends; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: sightings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sightings VALUES ('ci', 'aafe14073ae855f9e7dd8180cbcd9a1a', 1, 4, '\x', NULL, 1798713404420157);
INSERT INTO public.sightings VALUES ('ci', 'b1', 2, 3, '\x25de7f25d5bfb8bf1f6442814467478c', NULL, 1798713404327650);
INSERT INTO public.sightings VALUES ('ci', 'b3', 1, 2, '\x224e4fd400609eb08496356b87e8b154', NULL, 1798713404253313);
INSERT INTO public.sightings VALUES ('news', '01a2cbac6c43716ba5579f03574f1dc9', 1, 5, '\x1c6a15f7831098f76da4d8811aadb1b1', NULL, 1798713404484061);
INSERT INTO public.sightings VALUES ('tidings', '01a2cbac6e177006afa95daa9cc6c44c', 1, 6, '\xc9d059564dababa3d364f77624e209b6', NULL, 1798713404952027);
INSERT INTO public.sightings VALUES ('tidings', '01a2cbac6e967111aca4c1e89355b58b', 1, 7, '\xd57cf454e91c3cef168deff8a7e2d68b', NULL, 1798713405078624);


--
-- Data for Name: sources; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sources VALUES ('ci', 4, NULL, 0, 462, 1, 4, 4, 0, 0, 4, 1, 0);
INSERT INTO public.sources VALUES ('news', 2, NULL, 0, 1173, 0, 5, 1, 0, 0, 5, 0, 0);
INSERT INTO public.sources VALUES ('orders', 1, '\x706167652d37', 1, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.sources VALUES ('tidings', 2, NULL, 0, 209, 0, 7, 2, 0, 0, 0, 7, 0);


--
-- Data for Name: tasks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tasks VALUES ('edit', 'notes', 1, 0, 'human', 0, 1798713405077155, 1798713405077155, '{"source":"notes","path":"notes/plan.md","author":"ada","diff":"--- notes/plan.md\n+++ notes/plan.md\n@@ -1 +1 @@\n-rest\n+work\n"}');


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tokens VALUES ('reader', 'eab187f9ab7a', '\x40c0067e8f58634324f69941b28c80ac487c03a5b3fbaaa489d2dc0df87c0846', '{"can":["read"],"consumer":null,"sources":["ci"]}', 1798713405311992);


--
-- Data for Name: versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.versions VALUES ('notes', 'notes/todo.md', 1, 1, 'outside', '', 1798713405015138, '\x31efbe1b52d532ffb0d63c74ba50af0a199b1248939e95cbc7cc7c1fb887b167', 1, '\x6c6f726f0000000000000000000000007bbfa35a0003910000004c4f524f00000600060110010100000000000000010100000000001001fac0b1b30d0001076f75747369646506010401020000050474657874000e01040201000201000201050201060007066d696c6b0d0a000200667201010a000200767601010c00004d0055000300fc4e94f301000000050000000c0000000000000000010000000000020076769628d5876e000000510000004c4f524f00020100066d696c6b0d0a010100000000000000030402010002010002010002010c0000000001005a03197b0100000005000000060082047465787400060082047465787465343e6f3000000000000000');
INSERT INTO public.versions VALUES ('notes', 'notes/todo.md', 2, 1, 'ada', 'edit', 1798713405026170, '\x7a50f03255591c61a695ac86e9ccc2246391fe8efb6bf9b11b8fd33db71da818', NULL, '\x6c6f726f000000000000000000000000100215b900045b06100610011101010000000000000000010100000000000c01fac0b1b30d0001036164610601040102000005047465787400100104020400020400030309050303060a0b010302010002010002010c0b0a6f6174206d696c6b0d0a');
INSERT INTO public.versions VALUES ('notes', 'notes/plan.md', 1, 1, 'outside', '', 1798713405071062, '\x563f97d38e632899e46b318e6b99d1f390de89032a8132a81334cd82b8173a33', 2, '\x6c6f726f0000000000000000000000004a0601580003900000004c4f524f00000500050110010100000000000000010100000000001001fac0b1b30d0001076f75747369646506010401020000050474657874000e0104020100020100020105020105000605726573740a0002006672010108000200767601010a00004c005400030032e4f44c01000000050000000c0000000000000000010000000000020076769628d5876d000000500000004c4f524f0002010005726573740a010100000000000000030402010002010002010002010a0000000001003ae22e3c0100000005000000060082047465787400060082047465787465343e6f2f00000000000000');
INSERT INTO public.versions VALUES ('@blocks', 'ada/people', 1, 1, 'ada', 'create', 1798713405125533, '\x5de9928c11db86ccf10510f2ec20a3fd0e76850b65bda31c4a365c00aed10a79', NULL, '\x6c6f726f00000000000000000000000041c8483c00038a0000004c4f524f00000300030110010100000000000000010100000000000c01fac0b1b30d00010361646106010401020000050474657874000e0104020100020100020105020103000403426f6200020066720101040002007676010106000046004e00030037669fdb01000000050000000c0000000000000000010000000000020076769628d587670000004e0000004c4f524f0002010003426f62010100000000000000030402010002010002010002010600000000010076fcb6500100000005000000060082047465787400060082047465787465343e6f2d00000000000000');
INSERT INTO public.versions VALUES ('@blocks', 'ada/people', 2, 1, 'ada', 'append', 1798713405194665, '\x1fbb13c3277b5f8d62b9071790fbf47d37e4b23f78cdf530de47e45c915772d9', NULL, '\x6c6f726f0000000000000000000000004c1ae6da00045803090309011101010000000000000000010100000000000c01fac0b1b30d00010361646106010401020000050474657874001101040204000303000c03030509030306030b01030201000201000201060706426f620a4379');


--
-- Name: blocks blocks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blocks
    ADD CONSTRAINT blocks_pkey PRIMARY KEY (label);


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
-- Name: parts parts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (seq, part);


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
-- Name: notes_by_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX notes_by_expiry ON public.notes USING btree (expires_at);


--
-- Name: search_by_word; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX search_by_word ON public.search USING gin (words);


--
-- Name: tasks_held; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tasks_held ON public.tasks USING btree (number) WHERE (hold IS NOT NULL);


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


