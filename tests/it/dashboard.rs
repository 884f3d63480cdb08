//! `silmill dashboard` and `run --html`. The ignored tests drive the page in Chromium.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{HOSTILE_NAME, NAMES, Sandbox};

fn data_of(page: &str) -> Value {
    let json = page.split_once(r#"type="application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(json).unwrap()
}

/// Three nights. A package joins on the second, and on the third a limit stops every promotion.
fn with_dashboard() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/app/App.sil", &[false, false, true, false]);
    sandbox.record_night("2026-03-01", "");
    sandbox.write_boxes("dumps/<b>lib/Lib.sil", &[true, false]);
    sandbox.record_night("2026-03-02", "");
    sandbox.record_night("2026-03-03", "--limit 1.0 --html");
    sandbox.silmill("dashboard --history history.sqlite -o site/index.html").success();
    sandbox
}

#[test]
fn names_reach_the_page_only_as_exact_json() {
    let sandbox = with_dashboard();
    for page in ["site/index.html", "results/report.html"].map(|file| sandbox.read(file)) {
        assert!(!page.contains("<img") && !page.contains("<b>") && !page.contains("<!--"));
        assert!(page.contains("Copyright (c) 2022 Leon Sorokin"));
        let data = data_of(&page);
        let names: Vec<_> =
            data["functions"].as_array().unwrap().iter().map(|function| &function["names"][4]).collect();
        assert!(NAMES.iter().all(|name| names.contains(&&json!(name))), "{names:?}");
    }
}

#[test]
fn an_example_shows_the_line_that_blocked_the_candidate() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/app/App.sil", &[false, true]);
    sandbox.silmill("run dumps -o results --html").success();
    let example = &data_of(&sandbox.read("results/report.html"))["examples"][0];
    assert_eq!(example["name"], NAMES[1]);
    let excerpt: Vec<(u64, String)> = serde_json::from_value(example["excerpt"].clone()).unwrap();
    assert!(excerpt[0].1.starts_with("sil [ossa] @f1") && excerpt[excerpt.len() - 1].1 == "}");
    assert!(excerpt.iter().any(|(number, text)| example["line"] == *number && text.contains("apply")));
}

#[test]
fn runs_are_chosen_by_label_and_ordered_by_date() {
    let sandbox = with_dashboard();
    for date in ["2026-02-02", "2026-02-01"] {
        sandbox.silmill(&format!("record results --history history.sqlite --label old --date {date}")).success();
    }
    let ids = |flags: &str| -> Vec<Value> {
        let data = data_of(&sandbox.output(&format!("dashboard --history history.sqlite -o - {flags}")));
        data["runs"].as_array().unwrap().iter().map(|run| run["id"].clone()).collect()
    };
    assert_eq!(ids(""), [5, 4, 1, 2, 3]);
    assert_eq!(ids("--label old"), [5, 4]);
    assert_eq!(ids("--last 2"), [2, 3]);
    assert!(sandbox.errors("dashboard --history history.sqlite --label new", 2).contains("label \"new\""));
}

#[test]
fn a_year_in_which_everything_changes_every_night_fits_in_five_megabytes() {
    let sandbox = with_dashboard();
    let connection = rusqlite::Connection::open(sandbox.path("history.sqlite")).unwrap();
    connection.execute_batch(include_str!("busy_year.sql")).unwrap();
    let page = sandbox.output("dashboard --history history.sqlite -o -");
    assert!(page.len() < 5_000_000, "{}", page.len());
    let data = data_of(&page);
    assert_eq!(data["runs"].as_array().unwrap().len(), 365);
    assert_eq!(data["packages"].as_array().unwrap().len(), 200);
    assert!(data["detailedRuns"].as_u64().unwrap() > 7 && data["functions"].as_array().unwrap().len() > 500);
}

/// Headless Chromium, spoken to in its DevTools protocol over a pipe.
struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    last_id: u64,
    events: Vec<Value>,
}

impl Browser {
    /// `CHROMIUM` may name the program.
    fn open(sandbox: &Sandbox, page: &str) -> Self {
        // Chromium wants the pipe as descriptors 3 and 4, and will not start as root with its sandbox on.
        let script = r#"exec "${CHROMIUM:-chromium}" --headless --disable-gpu --disable-quic --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile \
            --remote-debugging-pipe $([ "$(id -u)" = 0 ] && echo --no-sandbox) 3<&0 4>&1 >/dev/null 2>&1"#;
        let mut shell = sandbox.command("sh", "-c");
        let mut process = shell.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: Value::Null, last_id: 0, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.events.clear();
        browser.call("Page.navigate", json!({ "url": format!("file://{}", sandbox.path(page).display()) }));
        browser.await_load();
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        message.pop().expect("Chromium has ended, or is not installed");
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut message = json!({ "id": self.last_id, "method": method, "params": parameters });
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        write!(self.process.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn await_load(&mut self) {
        let is_load = |event: &Value| event["method"] == "Page.loadEventFired";
        while !self.events.iter().any(is_load) {
            let event = self.receive();
            self.events.push(event);
        }
        self.events.retain(|event| !is_load(event));
    }

    /// The value of `script`, once the page has been drawn after it.
    fn run(&mut self, script: &str) -> Value {
        let frame = "await new Promise(requestAnimationFrame);".repeat(3);
        let expression = format!("(async () => {{ {frame} const value = {script}; {frame} return value; }})()");
        let mut reply = self
            .call("Runtime.evaluate", json!({ "expression": expression, "awaitPromise": true, "returnByValue": true }));
        assert!(reply.get("exceptionDetails").is_none(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({selector:?})].map((found) => found.textContent.trim())");
        serde_json::from_value(self.run(&script)).unwrap()
    }

    fn click(&mut self, selector: &str) {
        self.run(&format!("document.querySelector({selector:?}).click()"));
    }

    /// No error, no dialog, no markup made of a name, and no request but for the page.
    fn assert_quiet(&mut self) {
        assert!(self.texts("img, main b").is_empty());
        let is_noise = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => event["params"]["type"] != "Document",
            method => method == "Page.javascriptDialogOpening",
        };
        assert_eq!(self.events.iter().find(is_noise), None);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe first, which ends Chromium.
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_dashboard_works_in_chromium() {
    let sandbox = with_dashboard();
    let mut browser = Browser::open(&sandbox, "site/index.html");
    assert_eq!(browser.texts("h1"), ["2 packages changed since 2026-03-02"]);
    assert!(browser.texts(".notice")[0].contains("config changed limit: none → "));
    assert!(browser.texts(".delta.down").is_empty(), "a change of config is not a regression");
    assert_eq!(browser.texts("#changed a.code").len(), 4);

    // The keyboard reaches the search, and the address keeps it.
    browser.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": "/" }));
    browser.call("Input.insertText", json!({ "text": "LIB" }));
    assert_eq!(browser.texts("#where tbody a"), ["<b>lib"]);
    browser.call("Page.reload", json!({}));
    browser.await_load();
    assert_eq!(browser.texts("#where tbody a"), ["<b>lib"]);

    browser.run("location.hash = 'run=2&base=1'");
    assert_eq!(browser.texts("#where td:first-child"), ["<b>lib added"]);
    browser.click("#tab-packages");
    browser.click("#packages-raw th:nth-child(2) button");
    assert_eq!(browser.texts("#packages-raw td:first-child"), ["app", "<b>lib"]);
    assert_eq!(browser.texts("#packages-raw .heat"), ["3 / 4", "1 / 2"]);
    browser.click("#packages-raw td a");
    browser.click("#functions a.code[href$=f0]");
    assert_eq!(browser.texts("h1"), [HOSTILE_NAME]);
    assert_eq!(browser.texts("#states .chip"), ["box-to-stack limited 1", "box-to-stack applied 1"]);

    browser.click("#tab-passes");
    assert_eq!(browser.texts(".key strong"), ["4", "2"]);
    browser.click(".reason a");
    assert_eq!(browser.texts("#functions a.code").len(), 2);

    browser.click("#tab-trends");
    let drawn = "[...document.querySelectorAll('canvas')].map((canvas) =>
        canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some((byte) => byte))";
    assert_eq!(browser.run(drawn), json!([true, true]));
    assert_eq!(browser.texts("#runs .tag"), ["config", "corpus"]);
    let background = "getComputedStyle(document.body).backgroundColor";
    let before = browser.run(background);
    browser.click("#theme");
    assert_ne!(browser.run(background), before);

    let phone = json!({ "width": 360, "height": 700, "deviceScaleFactor": 2, "mobile": false });
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    for view in ["changes", "trends", "packages", "passes", "functions", "nonsense&run=99&package=none&base=3"] {
        browser.run(&format!("location.hash = 'view={view}'"));
        assert_eq!(browser.run("document.documentElement.scrollWidth <= innerWidth"), true, "{view}");
    }
    browser.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_of_one_run_highlights_its_examples() {
    let sandbox = with_dashboard();
    let mut browser = Browser::open(&sandbox, "results/report.html");
    assert_eq!(browser.texts("nav a"), ["Overview", "Packages", "Passes", "Functions"]);
    browser.click("#tab-passes");
    assert_eq!(browser.texts("mark .sil-opcode"), ["apply", "apply"]);
    assert!(browser.texts("figcaption .code").iter().any(|name| name == HOSTILE_NAME));
    browser.assert_quiet();
}
