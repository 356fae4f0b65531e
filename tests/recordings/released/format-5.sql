BEGIN TRANSACTION;
CREATE TABLE cleanups (
    at INTEGER NOT NULL,
    id TEXT NOT NULL,
    outcome TEXT NOT NULL,
    path TEXT NOT NULL,
    repository TEXT NOT NULL,
    branch TEXT,
    head TEXT,
    size_bytes INTEGER,
    -- A JSON list.
    reasons TEXT NOT NULL,
    PRIMARY KEY (at, id)
) STRICT;
INSERT INTO "cleanups" VALUES(1798871418921,'3xa6dcpz','CLEANUP_OUTCOME_REMOVED','/home/dev/code/old','/home/dev/code/r','old','6a6ad2cc314091ed61ab1e76668ca02aed60586e',0,'[]');
CREATE TABLE files (
    path BLOB PRIMARY KEY,
    session INTEGER,
    parent INTEGER,
    native_id TEXT NOT NULL,
    active_at INTEGER,
    gone INTEGER NOT NULL,
    skipped_lines INTEGER NOT NULL,
    inode INTEGER NOT NULL,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    cursor TEXT NOT NULL,
    transcript TEXT NOT NULL
) STRICT;
INSERT INTO "files" VALUES(X'2F686F6D652F6465762F2E636C617564652F70726F6A656374732F2D686F6D652D6465762D70726F6A6563742F30366366333666612D326534382D343436612D386166372D6136366461356337666432372E6A736F6E6C',-2339667195065342245,NULL,'06cf36fa-2e48-446a-8af7-a66da5c7fd27',1798871412397,1,0,115,755,1798871412398058554,'{"stamp":{"inode":115,"size":755,"modified_ns":1798871412398058554},"depth":"full","offset":755,"mark":6430345080630507358,"parser":{"first_session":"06cf36fa-2e48-446a-8af7-a66da5c7fd27","has_custom_title":false,"is_unanswered":false,"last_session":"","parent_agent":null,"tasks":[],"team":null}}','{"agent":"claude","session":-2339667195065342245,"native_id":"06cf36fa-2e48-446a-8af7-a66da5c7fd27","parent":null,"hosted":false,"spawned":[],"is_copy":false,"forked_from":null,"role":null,"title":"Add retries","cwd":"/home/dev/project","branch":"main","model":"claude-opus-5-6","version":"2.1.358","started_at":1798871412173,"active_at":1798871412397,"opened_at":null,"closed":false,"turn":"finished","turn_at":1798871412397,"prompted_at":1798871412173,"asked":null,"pending":[],"background":[],"reply":{"offset":325},"prompt_snippet":null,"reply_snippet":null,"context_tokens":530,"context_window":null,"files_changed":{},"files_changed_cut":false,"unreadable_lines":0,"torn":false,"unknown_types":{}}');
INSERT INTO "files" VALUES(X'2F686F6D652F6465762F2E636F6465782F73657373696F6E732F323032372F30312F30322F726F6C6C6F75742D323032372D30312D30325430322D33362D32332D30316132643434312D356434312D373032312D396265392D6366353731383336356366372E6A736F6E6C',4639172850321521862,NULL,'01a2d441-5d41-7021-9be9-cf5718365cf7',1798857390084,1,0,94,23305,1798870767339445572,'{"stamp":{"inode":94,"size":23305,"modified_ns":1798870767339445572},"depth":"full","offset":23305,"mark":8810040188151340291,"parser":{"approval":"OnRequest","copy":"No","first_own_ordinal":null,"has_meta":true,"has_request_records":true,"inherits_totals":false,"totals":{"cache_read":800,"cache_write":0,"cache_write_1h":0,"input":3200,"output":150}}}','{"agent":"codex","session":4639172850321521862,"native_id":"01a2d441-5d41-7021-9be9-cf5718365cf7","parent":null,"hosted":false,"spawned":[],"is_copy":false,"forked_from":null,"role":null,"title":null,"cwd":"/home/dev/project","branch":"main","model":"lab-model","version":"0.177.4","started_at":1798857384499,"active_at":1798857390084,"opened_at":1798857389956,"closed":false,"turn":"finished","turn_at":1798857390084,"prompted_at":1798857390017,"asked":null,"pending":[],"background":[],"reply":{"offset":22971},"prompt_snippet":null,"reply_snippet":null,"context_tokens":1050,"context_window":258400,"files_changed":{},"files_changed_cut":false,"unreadable_lines":0,"torn":false,"unknown_types":{}}');
INSERT INTO "files" VALUES(X'2F686F6D652F6465762F2E67656D696E692F746D702F70726F6A6563742F63686174732F73657373696F6E2D323032372D30312D30325430322D33312D62663130643266332E6A736F6E6C',4295428433683300332,NULL,'bf10d2f3-3e9e-4cef-acbb-dd46924a3b96',1798857138106,1,0,101,3362,1798870767359066225,'{"stamp":{"inode":101,"size":3362,"modified_ns":1798870767359066225},"depth":"full","offset":3362,"mark":16790284350686660163,"parser":{"rewrite":"None"}}','{"agent":"gemini","session":4295428433683300332,"native_id":"bf10d2f3-3e9e-4cef-acbb-dd46924a3b96","parent":null,"hosted":false,"spawned":[],"is_copy":false,"forked_from":null,"role":null,"title":null,"cwd":"/home/dev/project","branch":null,"model":"gemini-2.5-pro","version":null,"started_at":1798857073901,"active_at":1798857138106,"opened_at":null,"closed":false,"turn":"finished","turn_at":1798857138106,"prompted_at":1798857100882,"asked":null,"pending":[],"background":[],"reply":{"offset":3067},"prompt_snippet":null,"reply_snippet":null,"context_tokens":2000,"context_window":null,"files_changed":{},"files_changed_cut":false,"unreadable_lines":0,"torn":false,"unknown_types":{}}');
INSERT INTO "files" VALUES(X'2F686F6D652F6465762F2E636C617564652F70726F6A656374732F2D686F6D652D6465762D70726F6A6563742F37623165306335322D393364342D346636612D623863312D3565326139643430663331372E6A736F6E6C',-4970753352594619146,NULL,'7b1e0c52-93d4-4f6a-b8c1-5e2a9d40f317',1798871414609,1,0,116,757,1798871414610084685,'{"stamp":{"inode":116,"size":757,"modified_ns":1798871414610084685},"depth":"full","offset":757,"mark":13629086856821351189,"parser":{"first_session":"7b1e0c52-93d4-4f6a-b8c1-5e2a9d40f317","has_custom_title":false,"is_unanswered":false,"last_session":"","parent_agent":null,"tasks":[],"team":null}}','{"agent":"claude","session":-4970753352594619146,"native_id":"7b1e0c52-93d4-4f6a-b8c1-5e2a9d40f317","parent":null,"hosted":false,"spawned":[],"is_copy":false,"forked_from":null,"role":null,"title":"Fix the build","cwd":"/home/dev/project","branch":"main","model":"claude-opus-5-6","version":"2.1.358","started_at":1798871414405,"active_at":1798871414609,"opened_at":null,"closed":false,"turn":"finished","turn_at":1798871414609,"prompted_at":1798871414405,"asked":null,"pending":[],"background":[],"reply":{"offset":327},"prompt_snippet":null,"reply_snippet":null,"context_tokens":530,"context_window":null,"files_changed":{},"files_changed_cut":false,"unreadable_lines":0,"torn":false,"unknown_types":{}}');
INSERT INTO "files" VALUES(X'2F686F6D652F6465762F2E636C617564652F70726F6A656374732F2D686F6D652D6465762D70726F6A6563742F64313339353966302D386134342D343632632D616535352D6139376232363537653232612E6A736F6E6C',1186784197184151748,NULL,'d13959f0-8a44-462c-ae55-a97b2657e22a',1798857765332,1,0,80,20629,1798870767332148424,'{"stamp":{"inode":80,"size":20629,"modified_ns":1798870767332148424},"depth":"full","offset":20629,"mark":18438511871216293279,"parser":{"first_session":"d13959f0-8a44-462c-ae55-a97b2657e22a","has_custom_title":false,"is_unanswered":false,"last_session":"","parent_agent":null,"tasks":[],"team":null}}','{"agent":"claude","session":1186784197184151748,"native_id":"d13959f0-8a44-462c-ae55-a97b2657e22a","parent":null,"hosted":false,"spawned":[],"is_copy":false,"forked_from":null,"role":null,"title":"Delegate a task","cwd":"/home/dev/project","branch":"main","model":"claude-opus-5-6","version":"2.1.358","started_at":1798857761919,"active_at":1798857765332,"opened_at":null,"closed":false,"turn":"finished","turn_at":1798857765324,"prompted_at":1798857761919,"asked":null,"pending":[],"background":[],"reply":{"offset":18972},"prompt_snippet":null,"reply_snippet":null,"context_tokens":530,"context_window":null,"files_changed":{},"files_changed_cut":false,"unreadable_lines":0,"torn":false,"unknown_types":{}}');
INSERT INTO "files" VALUES(X'2F686F6D652F6465762F2E636F6465782F73657373696F6E732F323032372F30312F30322F726F6C6C6F75742D323032372D30312D30325430322D33372D30382D30316132643434322D306636332D373064332D626563312D3235383731383835356534652E6A736F6E6C',6032754421515921544,NULL,'01a2d442-0f63-70d3-bec1-258718855e4e',1798857433012,1,0,93,10753,1798870767339789306,'{"stamp":{"inode":93,"size":10753,"modified_ns":1798870767339789306},"depth":"full","offset":10753,"mark":191504997815752595,"parser":{"approval":"OnRequest","copy":"No","first_own_ordinal":null,"has_meta":true,"has_request_records":true,"inherits_totals":true,"totals":{"cache_read":1000,"cache_write":0,"cache_write_1h":0,"input":4000,"output":200}}}','{"agent":"codex","session":6032754421515921544,"native_id":"01a2d442-0f63-70d3-bec1-258718855e4e","parent":null,"hosted":false,"spawned":[],"is_copy":false,"forked_from":4639172850321521862,"role":null,"title":null,"cwd":"/home/dev/project","branch":"main","model":"lab-model","version":"0.177.4","started_at":1798857428891,"active_at":1798857433012,"opened_at":1798857432875,"closed":false,"turn":"finished","turn_at":1798857433012,"prompted_at":1798857432949,"asked":null,"pending":[],"background":[],"reply":{"offset":10416},"prompt_snippet":null,"reply_snippet":null,"context_tokens":1050,"context_window":258400,"files_changed":{},"files_changed_cut":false,"unreadable_lines":0,"torn":false,"unknown_types":{}}');
INSERT INTO "files" VALUES(X'2F686F6D652F6465762F2E636C617564652F70726F6A656374732F2D686F6D652D6465762D70726F6A6563742F64313339353966302D386134342D343632632D616535352D6139376232363537653232612F7375626167656E74732F6167656E742D61396263386330353930383162306162642E6A736F6E6C',5676518350127104473,1186784197184151748,'a9bc8c059081b0abd',1798857764997,1,0,83,12910,1798870767333876453,'{"stamp":{"inode":83,"size":12910,"modified_ns":1798870767333876453},"depth":"full","offset":12910,"mark":17985100679986161302,"parser":{"first_session":"d13959f0-8a44-462c-ae55-a97b2657e22a","has_custom_title":false,"is_unanswered":false,"last_session":"d13959f0-8a44-462c-ae55-a97b2657e22a","parent_agent":null,"tasks":[],"team":null}}','{"agent":"claude","session":5676518350127104473,"native_id":"a9bc8c059081b0abd","parent":1186784197184151748,"hosted":true,"spawned":[],"is_copy":false,"forked_from":null,"role":"general-purpose","title":"Lab subagent","cwd":"/home/dev/project","branch":"main","model":"claude-opus-5-6","version":"2.1.358","started_at":1798857762187,"active_at":1798857764997,"opened_at":null,"closed":false,"turn":"finished","turn_at":1798857764997,"prompted_at":1798857762187,"asked":null,"pending":[],"background":[],"reply":{"offset":11611},"prompt_snippet":null,"reply_snippet":null,"context_tokens":530,"context_window":null,"files_changed":{},"files_changed_cut":false,"unreadable_lines":0,"torn":false,"unknown_types":{}}');
CREATE TABLE health (
    minute INTEGER PRIMARY KEY,
    cpu REAL,
    memory REAL,
    swap REAL,
    load REAL,
    disk REAL
);
INSERT INTO "health" VALUES(29981190,100.0,1.52881619798852472769e+01,NULL,9.3,1.10205409918746194408e-03);
CREATE TABLE inbox (
    key INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    is_open INTEGER NOT NULL,
    item TEXT NOT NULL
) STRICT;
INSERT INTO "inbox" VALUES(-875742041019371143,1798871412397,0,'{"key":-875742041019371143,"kind":"finished","at":1798871412397,"session":-2339667195065342245,"worker":null,"agent":"claude","others":[],"subject":0,"detail":null,"tool":null,"call":null,"inferred":false,"is_dismissible":false,"acknowledged_at":1798871416738,"closed_at":null,"added_at":1798871412402,"alerts":1,"alerted_at":1798871412402}');
INSERT INTO "inbox" VALUES(-113248247558913150,1798871414609,1,'{"key":-113248247558913150,"kind":"finished","at":1798871414609,"session":-4970753352594619146,"worker":null,"agent":"claude","others":[],"subject":0,"detail":null,"tool":null,"call":null,"inferred":false,"is_dismissible":false,"acknowledged_at":null,"closed_at":null,"added_at":1798871414618,"alerts":1,"alerted_at":1798871414618}');
CREATE TABLE requests (
    key INTEGER PRIMARY KEY,
    claim INTEGER NOT NULL,
    session INTEGER NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    band INTEGER NOT NULL,
    fast INTEGER NOT NULL,
    at INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL
) STRICT;
INSERT INTO "requests" VALUES(-7598129465947028799,1798871409152152,4639172850321521862,'codex','lab-model',0,0,1798857384741,800,50,200,0,0);
INSERT INTO "requests" VALUES(-5228901844414292892,1798871409142234,1186784197184151748,'claude','claude-opus-5-6',0,0,1798857762423,100,20,400,30,0);
INSERT INTO "requests" VALUES(-4960221282833593795,1798871409143039,5676518350127104473,'claude','claude-opus-5-6',0,0,1798857764997,100,20,400,30,0);
INSERT INTO "requests" VALUES(-3870487940845720244,1798871409162360,4295428433683300332,'gemini','gemini-2.5-pro',0,0,1798857101112,800,50,200,0,0);
INSERT INTO "requests" VALUES(-3025966188745406137,1798871412396152,-2339667195065342245,'claude','claude-opus-5-6',0,0,1798871412397,100,20,400,30,0);
INSERT INTO "requests" VALUES(-633819203866612149,1798871409142234,1186784197184151748,'claude','claude-opus-5-6',0,0,1798857765324,100,20,400,30,0);
INSERT INTO "requests" VALUES(1162101401219301512,1798871414608152,-4970753352594619146,'claude','claude-opus-5-6',0,0,1798871414609,100,20,400,30,0);
INSERT INTO "requests" VALUES(1746195881374753162,1798871409162360,4295428433683300332,'gemini','gemini-2.5-pro',0,0,1798857138106,1600,50,400,0,0);
INSERT INTO "requests" VALUES(2105798197835314563,1798871409147060,6032754421515921544,'codex','lab-model',0,0,1798857432983,800,50,200,0,0);
INSERT INTO "requests" VALUES(5437997119419172591,1798871409142234,1186784197184151748,'claude','claude-opus-5-6',0,0,1798857762163,100,20,400,30,0);
INSERT INTO "requests" VALUES(7364244728964607720,1798871409152152,4639172850321521862,'codex','lab-model',0,0,1798857387632,1600,50,400,0,0);
INSERT INTO "requests" VALUES(8909481978410407527,1798871409152152,4639172850321521862,'codex','lab-model',0,0,1798857390053,800,50,200,0,0);
INSERT INTO "requests" VALUES(8993933231583567780,1798871409143039,5676518350127104473,'claude','claude-opus-5-6',0,0,1798857762687,100,20,400,30,0);
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO "settings" VALUES('began_at','1798871409247');
INSERT INTO "settings" VALUES('capture_text','"titles"');
INSERT INTO "settings" VALUES('quotas','[{"agent":"codex","limit":"codex","at":1798857432985,"windows":[{"used_percent":12.5,"minutes":300,"resets_at":1798866432000},{"used_percent":40.0,"minutes":10080,"resets_at":1799159832000}]}]');
CREATE TABLE telemetry (
    session INTEGER PRIMARY KEY,
    horizon INTEGER NOT NULL,
    totals TEXT NOT NULL
) STRICT;
INSERT INTO "telemetry" VALUES(-2339667195065342245,0,'{"received_at":1798871416774,"requests":2,"cost_usd":0.00206,"latency":{"count":2,"sum":120,"longest":85},"first_token":{"count":2,"sum":71,"longest":37},"tools":{"Bash":{"succeeded":1,"failed":0,"rejected":0,"duration":{"count":1,"sum":60,"longest":60}}},"errors":{"500":1},"turns":{"count":0,"sum":0,"longest":0},"permission_waits":{"count":0,"sum":0,"longest":0}}');
CREATE TABLE telemetry_keys (
    session INTEGER NOT NULL,
    key INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (session, key)
) STRICT, WITHOUT ROWID;
INSERT INTO "telemetry_keys" VALUES(-2339667195065342245,-7188667357185034435,1798857715821);
INSERT INTO "telemetry_keys" VALUES(-2339667195065342245,-5741052725949014458,1798857714144);
INSERT INTO "telemetry_keys" VALUES(-2339667195065342245,4498027298770419885,1798857715958);
INSERT INTO "telemetry_keys" VALUES(-2339667195065342245,4804858777712224157,1798857715912);
INSERT INTO "telemetry_keys" VALUES(-2339667195065342245,7949853559934769950,1798857714194);
CREATE TABLE usage (
    at INTEGER NOT NULL,
    session INTEGER NOT NULL,
    model TEXT NOT NULL,
    band INTEGER NOT NULL,
    fast INTEGER NOT NULL,
    agent TEXT NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    PRIMARY KEY (at, session, model, band, fast)
) STRICT, WITHOUT ROWID;
INSERT INTO "usage" VALUES(1798857000000,1186784197184151748,'claude-opus-5-6',0,0,'claude',3,300,60,1200,90,0);
INSERT INTO "usage" VALUES(1798857000000,4295428433683300332,'gemini-2.5-pro',0,0,'gemini',2,2400,100,600,0,0);
INSERT INTO "usage" VALUES(1798857000000,4639172850321521862,'lab-model',0,0,'codex',3,3200,150,800,0,0);
INSERT INTO "usage" VALUES(1798857000000,5676518350127104473,'claude-opus-5-6',0,0,'claude',2,200,40,800,60,0);
INSERT INTO "usage" VALUES(1798857000000,6032754421515921544,'lab-model',0,0,'codex',1,800,50,200,0,0);
INSERT INTO "usage" VALUES(1798871400000,-4970753352594619146,'claude-opus-5-6',0,0,'claude',1,100,20,400,30,0);
INSERT INTO "usage" VALUES(1798871400000,-2339667195065342245,'claude-opus-5-6',0,0,'claude',1,100,20,400,30,0);
CREATE INDEX files_by_session ON files (session);
CREATE INDEX files_by_parent ON files (parent) WHERE parent IS NOT NULL;
CREATE INDEX files_by_activity ON files (active_at);
CREATE INDEX damaged_files ON files (modified_ns) WHERE skipped_lines > 0 AND NOT gone;
CREATE INDEX requests_by_time ON requests (at);
CREATE INDEX usage_by_session ON usage (session);
CREATE VIEW usage_change (
    sign, at, session, model, band, fast, agent, input, output, cache_read, cache_write, cache_write_1h
) AS SELECT 0, 0, 0, '', 0, 0, '', 0, 0, 0, 0, 0 WHERE false;
CREATE TRIGGER change_usage INSTEAD OF INSERT ON usage_change BEGIN
    INSERT INTO usage VALUES (
        new.at - new.at % 900000, new.session, new.model, new.band, new.fast, new.agent, new.sign,
        new.sign * new.input, new.sign * new.output, new.sign * new.cache_read, new.sign * new.cache_write,
        new.sign * new.cache_write_1h
    ) ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests,
        input = input + excluded.input,
        output = output + excluded.output,
        cache_read = cache_read + excluded.cache_read,
        cache_write = cache_write + excluded.cache_write,
        cache_write_1h = cache_write_1h + excluded.cache_write_1h;
END;
CREATE TRIGGER add_request AFTER INSERT ON requests BEGIN
    INSERT INTO usage_change VALUES (1, new.at, new.session, new.model, new.band, new.fast, new.agent,
        new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h);
END;
CREATE TRIGGER correct_request AFTER UPDATE ON requests BEGIN
    INSERT INTO usage_change VALUES
        (-1, old.at, old.session, old.model, old.band, old.fast, old.agent,
            old.input, old.output, old.cache_read, old.cache_write, old.cache_write_1h),
        (1, new.at, new.session, new.model, new.band, new.fast, new.agent,
            new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h);
END;
CREATE INDEX open_items ON inbox (at) WHERE is_open;
COMMIT;
PRAGMA user_version = 5;
