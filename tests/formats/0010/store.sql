BEGIN TRANSACTION;
CREATE TABLE changes (
	id TEXT NOT NULL, 
	series TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE choices (
	id TEXT NOT NULL, 
	ended_at DOUBLE NOT NULL, 
	model TEXT NOT NULL, 
	answer TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "choices" VALUES('chosen',1.79854395358961796757e+09,'tiny','Ship tiny.','{"id":"chosen","model":"tiny","metric":"latency_ms","speed":"latency_ms","margin":0.02,"require":[],"best":{"name":"tiny","model":"tiny","config":"tiny","params":{},"pool":"tiny","program":{"path":"model.pte","sha256":"c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3","bytes":1048576,"weights":"seeded","cached":false,"key":"","model":"","config":"","tokenizer":null,"tokenizer_sha256":null,"companions":{},"check":{"loads":null,"sqnr_db":null,"delegated_share":null,"backends":[],"text":null,"unchecked":[],"warnings":[],"input_names":[],"inputs_from":null},"quality":null,"evaluation_sha256":null,"calibration":null,"overlap":0,"versions":{},"export_s":null,"export_peak_mb":null},"metrics":{"latency_ms":{"median":10.0,"low":9.98,"high":10.02},"size_mb":{"median":1.0,"low":null,"high":null}},"quality":null,"laps":6,"finalist":false,"frontier":false,"requirements":[],"ruled_out":null,"failed":false},"answer":"Ship tiny.","candidates":[{"name":"tiny","model":"tiny","config":"tiny","params":{},"pool":"tiny","program":{"path":"model.pte","sha256":"c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3","bytes":1048576,"weights":"seeded","cached":false,"key":"","model":"","config":"","tokenizer":null,"tokenizer_sha256":null,"companions":{},"check":{"loads":null,"sqnr_db":null,"delegated_share":null,"backends":[],"text":null,"unchecked":[],"warnings":[],"input_names":[],"inputs_from":null},"quality":null,"evaluation_sha256":null,"calibration":null,"overlap":0,"versions":{},"export_s":null,"export_peak_mb":null},"metrics":{"latency_ms":{"median":10.0,"low":9.98,"high":10.02},"size_mb":{"median":1.0,"low":null,"high":null}},"quality":null,"laps":6,"finalist":false,"frontier":false,"requirements":[],"ruled_out":null,"failed":false},{"name":"other","model":"tiny","config":"other","params":{},"pool":"tiny","program":{"path":"model.pte","sha256":"c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3","bytes":1048576,"weights":"seeded","cached":false,"key":"","model":"","config":"","tokenizer":null,"tokenizer_sha256":null,"companions":{},"check":{"loads":null,"sqnr_db":null,"delegated_share":null,"backends":[],"text":null,"unchecked":[],"warnings":[],"input_names":[],"inputs_from":null},"quality":null,"evaluation_sha256":null,"calibration":null,"overlap":0,"versions":{},"export_s":null,"export_peak_mb":null},"metrics":{"latency_ms":{"median":30.0,"low":29.94,"high":30.06},"size_mb":{"median":1.0,"low":null,"high":null}},"quality":null,"laps":6,"finalist":false,"frontier":false,"requirements":[],"ruled_out":null,"failed":false}],"pools":[{"pool":"tiny","best":{"name":"tiny","model":"tiny","config":"tiny","params":{},"pool":"tiny","program":{"path":"model.pte","sha256":"c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3","bytes":1048576,"weights":"seeded","cached":false,"key":"","model":"","config":"","tokenizer":null,"tokenizer_sha256":null,"companions":{},"check":{"loads":null,"sqnr_db":null,"delegated_share":null,"backends":[],"text":null,"unchecked":[],"warnings":[],"input_names":[],"inputs_from":null},"quality":null,"evaluation_sha256":null,"calibration":null,"overlap":0,"versions":{},"export_s":null,"export_peak_mb":null},"metrics":{"latency_ms":{"median":10.0,"low":9.98,"high":10.02},"size_mb":{"median":1.0,"low":null,"high":null}},"quality":null,"laps":6,"finalist":false,"frontier":false,"requirements":[],"ruled_out":null,"failed":false},"answer":"Ship tiny.","runner_up":null,"lead":null,"closest":null,"device":{"id":"desk","product":"A computer","os":"Linux","private":true,"arn":null,"simulated":true,"fingerprint":{}},"clocks":"free","build":null,"runner":null,"laps":[]}],"ended_at":"2026-12-29T11:32:33.589618Z"}');
CREATE TABLE coldlap_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT coldlap_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "coldlap_version" VALUES('0010');
CREATE TABLE comparisons (
	id TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	ended_at DOUBLE NOT NULL, 
	document TEXT NOT NULL, "commit" TEXT, process TEXT, laps TEXT DEFAULT '[]' NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "comparisons" VALUES('compared','asked',1767268800.0,'{"id":"compared","a":{"label":"stack50.pte","workload":{"program":{"path":"programs/a/model.pte","sha256":"9215a411bfa93463f3e774caffd437a3d1204e2e834241b30b88d8821e933757","bytes":1886464,"weights":"unknown","cached":true,"key":"399a130d8f9a11cb3a7bedf9b1bb50369cb2256f9d76ca147e2dfa6ddeda9b73","model":"stack50","config":"pte","check":{"loads":true,"backends":["XnnpackBackend"],"unchecked":["output and delegated share: there is no eager model to compare with"]},"export_s":6.9,"export_peak_mb":512.0},"build":{"name":"installed","sha256":"2e320ed7b230bc9dcdc6d261af35ac9453d91226a398baeec67c4f0100b9ea08","path":"bin/python","commit":"3b60683923245cf472b7323426920e15623ba361","version":"1.5.1"},"params":{"threads":1}}},"b":{"label":"stack51.pte","workload":{"program":{"path":"programs/b/model.pte","sha256":"889490f7b3a3b48e573998ab68a5ae5b33cd4cda7ba1ae8b03b690137b7a7a81","bytes":1924096,"weights":"unknown","key":"03423da72dd08f683dd3f81594da821cc626955ab0782db5e35af6320ce0ee0b","model":"stack51","config":"pte","check":{"loads":true,"backends":["XnnpackBackend"],"unchecked":["output and delegated share: there is no eager model to compare with"]},"export_s":7.6,"export_peak_mb":512.0},"build":{"name":"installed","sha256":"2e320ed7b230bc9dcdc6d261af35ac9453d91226a398baeec67c4f0100b9ea08","path":"bin/python","commit":"3b60683923245cf472b7323426920e15623ba361","version":"1.5.1"},"params":{"threads":1}}},"pool":"host","device":{"id":"desk","product":"A computer","os":"Linux"},"margin":0.01,"comparisons":[{"metric":"latency_ms","ratio":1.0215699770348188,"low":0.977125595289383,"high":1.0971014428690857,"verdict":"unsure","pairs":6,"more_pairs":3,"more_s":1.6}],"deciding":["latency_ms"],"pairs":[{"a":{"latency_ms":8.039260500000001,"load_ms":10.670472000128939,"peak_memory_mb":9.662464},"b":{"latency_ms":8.169094,"load_ms":13.618570000289765,"peak_memory_mb":9.793536},"ratios":{"latency_ms":1.0309515418502178,"load_ms":1.2762856226158694,"peak_memory_mb":1.013565069944892}}],"spent_s":3.170720464999249,"ended_at":"2026-01-01T12:00:00Z","labels":{"commit":"bbb222"},"verdict":"unsure"}','bbb222',NULL,'[]');
CREATE TABLE farm_bookings (
	name TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	private BOOLEAN NOT NULL, 
	run TEXT NOT NULL, 
	job TEXT NOT NULL, 
	batch TEXT NOT NULL, 
	slots JSON NOT NULL, 
	project TEXT NOT NULL, 
	target TEXT NOT NULL, 
	timeout_minutes INTEGER NOT NULL, 
	minutes DOUBLE NOT NULL, 
	metered_minutes DOUBLE, 
	arn TEXT, 
	process TEXT, 
	booked_at DOUBLE NOT NULL, 
	watched_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE leases (
	token INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	device TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	job TEXT, 
	run TEXT, 
	by_hand BOOLEAN NOT NULL, 
	process TEXT, 
	started_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	ended_at DOUBLE
);
INSERT INTO "leases" VALUES(1,'SIM1','a person',NULL,NULL,1,NULL,1.79819369223328518869e+09,1.79819375223328518868e+09,NULL);
CREATE TABLE open_jobs (
	id TEXT NOT NULL, 
	run TEXT NOT NULL, 
	process TEXT, 
	outline TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE open_laps (
	id INTEGER NOT NULL, 
	job TEXT NOT NULL, 
	lap TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE outbox (
	"key" TEXT NOT NULL, 
	run TEXT NOT NULL, 
	body BLOB NOT NULL, 
	claimed_until DOUBLE NOT NULL, 
	delivered_at DOUBLE, 
	location TEXT, 
	error TEXT, 
	PRIMARY KEY ("key")
);
INSERT INTO "outbox" VALUES('v3/lab/app/184591408105302/2878635958506792/result.json','run',X'7B2274696D657374616D70223A20313736373236383830302C2022736368656D615F76657273696F6E223A20227633222C20226E616D65223A2022636F6C646C6170222C20227265706F223A20226C61622F617070222C2022686561645F6272616E6368223A20226D61696E222C2022686561645F736861223A2022616263222C2022776F726B666C6F775F6964223A203138343539313430383130353330322C20226A6F625F6964223A20323837383633353935383530363739322C202272756E5F617474656D7074223A20312C202262656E63686D61726B223A207B226E616D65223A20224578656375546F726368222C20226D6F6465223A2022696E666572656E6365222C20226474797065223A202273656564656420746872656164733D34206C6F636B656420616E64726F6964222C202265787472615F696E666F223A207B22726573756C74223A20226D65617375726564222C2022706F6F6C223A2022706978656C73222C2022646576696365223A202253494D31222C2022636C6F636B73223A20226C6F636B6564222C202277656967687473223A2022736565646564222C2022706172616D73223A20227B5C22746872656164735C223A20347D222C202270726F6772616D5F736861323536223A202263643864343738643364323438633665303062313132353964386266653064623564656234303134393238343330643563623439643432376139313439373461222C20226170705F74797065223A2022414E44524F49445F415050222C20226A6F625F636F6E636C7573696F6E223A202253554343455353227D7D2C20226D6F64656C223A207B226E616D65223A20226D7633222C202274797065223A20224F5353206D6F64656C222C20226261636B656E64223A2022786E6E7061636B5F7138227D2C20226D6574726963223A207B226E616D65223A20226176675F696E666572656E63655F6C6174656E6379286D7329222C202262656E63686D61726B5F76616C756573223A205B322E355D2C20227461726765745F76616C7565223A20302C202265787472615F696E666F223A207B22737461746973746963223A20226D656469616E222C20226C6F77223A2022322E3235222C202268696768223A2022322E3735222C20226C617073223A202231227D7D2C202272756E6E657273223A205B7B226E616D65223A2022476F6F676C6520506978656C2033202873696D756C617465642920287072697661746529222C202274797065223A2022416E64726F6964203132222C202265787472615F696E666F223A207B22726F6F74223A20227375227D7D5D2C2022646570656E64656E63696573223A207B226578656375746F726368223A207B22736861223A2022616263227D7D7D0A',0.0,NULL,NULL,NULL);
INSERT INTO "outbox" VALUES('v3/lab/app/184591408105302/4402602030098247/failure-20260101T120000.json','run',X'7B2274696D657374616D70223A20313736373236383830302C2022736368656D615F76657273696F6E223A20227633222C20226E616D65223A2022636F6C646C6170222C20227265706F223A20226C61622F617070222C2022686561645F6272616E6368223A20226D61696E222C2022686561645F736861223A2022616263222C2022776F726B666C6F775F6964223A203138343539313430383130353330322C20226A6F625F6964223A20343430323630323033303039383234372C202272756E5F617474656D7074223A20312C202262656E63686D61726B223A207B226E616D65223A20224578656375546F726368222C20226D6F6465223A2022696E666572656E6365222C20226474797065223A202273656564656420746872656164733D34206C6F636B656420616E64726F6964222C202265787472615F696E666F223A207B22726573756C74223A20226661696C6564222C2022706F6F6C223A2022706978656C73222C2022646576696365223A202253494D31222C2022636C6F636B73223A20226C6F636B6564222C202277656967687473223A2022736565646564222C2022706172616D73223A20227B5C22746872656164735C223A20347D222C202270726F6772616D5F736861323536223A202263643864343738643364323438633665303062313132353964386266653064623564656234303134393238343330643563623439643432376139313439373461222C20226170705F74797065223A2022414E44524F49445F415050222C20226A6F625F636F6E636C7573696F6E223A20224641494C555245222C20226661696C7572655F74797065223A20224445564943455F4A4F42222C20226A6F625F7265706F7274223A20227B5C226661756C745C223A205C2270726F6772616D5C222C205C22726561736F6E735C223A205B5C22497420637261736865642E5C225D7D227D7D2C20226D6F64656C223A207B226E616D65223A20226D7632222C202274797065223A20224F5353206D6F64656C222C20226261636B656E64223A2022786E6E7061636B5F7138227D2C20226D6574726963223A207B226E616D65223A20224641494C5552455F5245504F5254222C202262656E63686D61726B5F76616C756573223A205B305D2C20227461726765745F76616C7565223A20302C202265787472615F696E666F223A207B7D7D2C202272756E6E657273223A205B7B226E616D65223A2022476F6F676C6520506978656C2033202873696D756C617465642920287072697661746529222C202274797065223A2022416E64726F6964203132222C202265787472615F696E666F223A207B22726F6F74223A20227375227D7D5D2C2022646570656E64656E63696573223A207B226578656375746F726368223A207B22736861223A2022616263227D7D7D0A',0.0,NULL,NULL,NULL);
CREATE TABLE profiles (
	id TEXT NOT NULL, 
	ended_at DOUBLE NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "profiles" VALUES('profiled',1.79854395360627889637e+09,'{"label":"tiny","program_sha256":"c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3","latency_ms":{"median":10.0,"low":9.98,"high":10.02},"total_ms":10.0,"operators":[{"name":"tiny","delegated":false,"calls":1,"ms":7.0,"low":6.9,"high":7.1,"share":0.7},{"name":"Convolution","delegated":true,"calls":12,"ms":3.0,"share":0.3}],"instances":[{"name":"tiny","delegated":false,"calls":1,"ms":7.0,"low":6.9,"high":7.1,"share":0.7,"instruction":0,"module":"tiny"},{"name":"Convolution","delegated":true,"calls":12,"ms":3.0,"share":0.3,"instruction":0,"module":"tiny"}],"delegate_calls":1,"between_delegates_ms":0.0,"id":"profiled","pool":"tiny","device":{"id":"desk","product":"A computer","os":"Linux","simulated":true},"ended_at":"2026-12-29T11:32:33.606279Z","laps":6,"b":{"label":"tiny","program_sha256":"c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3","latency_ms":{"median":10.0,"low":9.98,"high":10.02},"total_ms":10.0,"operators":[{"name":"tiny","delegated":false,"calls":1,"ms":7.0,"low":6.9,"high":7.1,"share":0.7},{"name":"Convolution","delegated":true,"calls":12,"ms":3.0,"share":0.3}],"instances":[{"name":"tiny","delegated":false,"calls":1,"ms":7.0,"low":6.9,"high":7.1,"share":0.7,"instruction":0,"module":"tiny"},{"name":"Convolution","delegated":true,"calls":12,"ms":3.0,"share":0.3,"instruction":0,"module":"tiny"}],"delegate_calls":1,"between_delegates_ms":0.0},"changes":[{"name":"tiny","delegated":false,"a_ms":7.0,"b_ms":7.0,"ms":0.0,"verdict":"unsure"}]}');
CREATE TABLE results (
	id TEXT NOT NULL, 
	run TEXT NOT NULL, 
	series TEXT NOT NULL, 
	ended_at DOUBLE NOT NULL, 
	status TEXT NOT NULL, 
	trusted BOOLEAN NOT NULL, 
	device TEXT, 
	"commit" TEXT, 
	program_sha256 TEXT, 
	build_sha256 TEXT, 
	metrics JSON NOT NULL, 
	document TEXT NOT NULL, 
	laps TEXT NOT NULL, other_branch TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "results" VALUES('measured','run','d03810e30d7f2e8f',1767268800.0,'measured',1,'SIM1','abc','cd8d478d3d248c6e00b11259d8bfe0db5deb4014928430d5cb49d427a914974a','bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb','{"latency_ms": {"median": 2.5, "low": 2.25, "high": 2.75}}','{"id":"measured","run":"run","model":"mv3","config":"xnnpack_q8","weights":"seeded","pool":"pixels","platform":"android","device":"SIM1","runtime":"android","params":{"threads":4},"clocks":"locked","status":"measured","trusted":true,"program":{"path":"model.pte","sha256":"cd8d478d3d248c6e00b11259d8bfe0db5deb4014928430d5cb49d427a914974a","bytes":44,"weights":"seeded","key":"k1","model":"mv3","config":"xnnpack_q8","check":{"loads":true,"sqnr_db":19.4,"delegated_share":0.96,"backends":["XnnpackBackend"]},"versions":{"executorch":"1.5.1"},"export_s":43.0,"export_peak_mb":900.0},"metrics":{"latency_ms":{"median":2.5,"low":2.25,"high":2.75}},"build":{"name":"android","sha256":"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb","path":"builds/b","commit":"abc"},"unit":{"id":"SIM1","product":"Google Pixel 3","os":"Android 12","simulated":true,"fingerprint":{"root":"su"}},"labels":{"repo":"lab/app","branch":"main"},"ended_at":"2026-01-01T12:00:00Z","held_s":20.0,"waited_s":3.0}','[{"started_at":"2026-01-01T12:00:00Z","duration_s":0.1,"samples_ms":[2.5],"warmup_ms":[3.0],"values":{"load_ms":8.0},"before":{"skin_c":31.5,"battery_c":29.0,"thermal_status":0,"battery_percent":80.0,"charging":true,"screen_on":false,"clocks_khz":{"policy4":1459200}},"after":{"skin_c":31.5,"battery_c":29.0,"thermal_status":0,"battery_percent":80.0,"charging":true,"screen_on":false,"clocks_khz":{"policy4":1459200}},"waited_s":4.0},{"started_at":"2026-01-01T12:00:00Z","duration_s":0.1,"samples_ms":[4.0],"marks":["ran hot"]}]',NULL);
INSERT INTO "results" VALUES('failed','run','ed7f406f291b22a7',1767268800.0,'failed',0,'SIM1','abc','cd8d478d3d248c6e00b11259d8bfe0db5deb4014928430d5cb49d427a914974a','bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb','{}','{"id":"failed","run":"run","model":"mv2","config":"xnnpack_q8","weights":"seeded","pool":"pixels","platform":"android","device":"SIM1","runtime":"android","params":{"threads":4},"clocks":"locked","status":"failed","reasons":["It crashed."],"fault":"program","program":{"path":"model.pte","sha256":"cd8d478d3d248c6e00b11259d8bfe0db5deb4014928430d5cb49d427a914974a","bytes":44,"weights":"seeded","key":"k1","model":"mv3","config":"xnnpack_q8","check":{"loads":true,"sqnr_db":19.4,"delegated_share":0.96,"backends":["XnnpackBackend"]},"versions":{"executorch":"1.5.1"},"export_s":43.0,"export_peak_mb":900.0},"build":{"name":"android","sha256":"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb","path":"builds/b","commit":"abc"},"unit":{"id":"SIM1","product":"Google Pixel 3","os":"Android 12","simulated":true,"fingerprint":{"root":"su"}},"labels":{"repo":"lab/app","branch":"main"},"ended_at":"2026-01-01T12:00:00Z"}','[]',NULL);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	request JSON NOT NULL, 
	started_at DOUBLE NOT NULL, 
	url TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('run','{"models": ["mv3", "mv2"], "configs": null, "pools": ["pixels"], "runtime": null, "laps": null, "params": {"threads": [4]}, "weights": null, "tokenizer": null, "labels": {"repo": null, "branch": null, "commit": null}}',1.79819369220522737502e+09,NULL);
CREATE TABLE series (
	id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	config TEXT NOT NULL, 
	weights TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	clocks TEXT NOT NULL, 
	runtime TEXT NOT NULL, 
	params JSON NOT NULL, 
	simulated BOOLEAN NOT NULL, 
	last_at DOUBLE NOT NULL, 
	last_result TEXT NOT NULL, 
	last_trusted_at DOUBLE, 
	last_trusted_result TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "series" VALUES('d03810e30d7f2e8f','mv3','xnnpack_q8','seeded','pixels','locked','android','{"threads": 4}',1,1767268800.0,'measured',1767268800.0,'measured');
INSERT INTO "series" VALUES('ed7f406f291b22a7','mv2','xnnpack_q8','seeded','pixels','locked','android','{"threads": 4}',1,1767268800.0,'failed',NULL,NULL);
CREATE TABLE unit_readings (
	id INTEGER NOT NULL, 
	device TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	celsius DOUBLE NOT NULL, 
	worked_s DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE unit_sightings (
	pool TEXT NOT NULL, 
	id TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (pool, id)
);
CREATE TABLE units (
	id TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE waiters (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	holder TEXT NOT NULL, 
	run TEXT, 
	scheduled BOOLEAN NOT NULL, 
	process TEXT NOT NULL, 
	arrived_at DOUBLE NOT NULL, 
	rank DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	devices JSON NOT NULL, 
	reason TEXT, 
	ready_in_s DOUBLE
);
CREATE TABLE watches (
	series TEXT NOT NULL, 
	title TEXT NOT NULL, 
	deployment TEXT NOT NULL, 
	every_s DOUBLE NOT NULL, 
	since DOUBLE NOT NULL, 
	reported_at DOUBLE, 
	PRIMARY KEY (series)
);
INSERT INTO "watches" VALUES('d03810e30d7f2e8f','mv3 xnnpack_q8 threads=4 on pixels','pixel_3',7200.0,1.79819369221867966651e+09,NULL);
CREATE INDEX ix_leases_device ON leases (device, ended_at);
CREATE INDEX ix_leases_ended_at ON leases (ended_at);
CREATE UNIQUE INDEX ix_leases_open ON leases (device) WHERE ended_at IS NULL;
CREATE INDEX ix_open_jobs_run ON open_jobs (run);
CREATE INDEX ix_open_laps_job ON open_laps (job);
CREATE INDEX ix_outbox_delivered_at ON outbox (delivered_at);
CREATE INDEX ix_outbox_run ON outbox (run);
CREATE INDEX ix_results_ended_at ON results (ended_at);
CREATE INDEX ix_results_run ON results (run);
CREATE INDEX ix_results_series ON results (series, ended_at);
CREATE INDEX ix_results_status ON results (status, ended_at);
CREATE INDEX ix_waiters_expires_at ON waiters (expires_at);
CREATE INDEX ix_waiters_rank ON waiters (rank);
CREATE INDEX ix_unit_readings_device ON unit_readings (device, at);
CREATE INDEX ix_farm_bookings_job ON farm_bookings (job);
CREATE INDEX ix_farm_bookings_pool ON farm_bookings (pool, booked_at);
CREATE INDEX ix_comparisons_ended_at ON comparisons (ended_at);
CREATE INDEX ix_changes_series ON changes (series);
CREATE INDEX ix_changes_at ON changes (at);
CREATE INDEX ix_results_commit ON results ("commit", series, ended_at);
CREATE INDEX ix_profiles_ended_at ON profiles (ended_at);
CREATE INDEX ix_choices_ended_at ON choices (ended_at);
CREATE INDEX ix_runs_started_at ON runs (started_at);
CREATE INDEX ix_runs_no_url ON runs (started_at) WHERE url IS NULL;
CREATE INDEX ix_results_untrusted ON results (ended_at) WHERE trusted = 0;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('leases',1);
COMMIT;
