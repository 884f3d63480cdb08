//! `silmill dump`, with a mock toolchain and local repositories. The ignored tests need Swift.

use std::fs;
use std::time::Duration;

use assert_cmd::assert::OutputAssertExt;
use serde_json::json;

use crate::sandbox::{SILMILL, Sandbox};
use crate::support::repository;

const ALL_DUMPS: [&str; 5] =
    ["App.ossa.sil.zst", "App.raw.sil.zst", "Core.ossa.sil.zst", "Core.raw.sil.zst", "manifest.json"];

fn sil(sandbox: &Sandbox, file: &str) -> String {
    String::from_utf8(zstd::decode_all(fs::File::open(sandbox.path(file)).unwrap()).unwrap()).unwrap()
}

/// What the mock toolchain has done since the last call.
fn take_log(sandbox: &Sandbox) -> Vec<String> {
    let log = sandbox.read("mock.log");
    sandbox.write("mock.log", "");
    log.lines().map(str::to_owned).collect()
}

/// Commits all of `folder`, and returns the commit.
fn commit(sandbox: &Sandbox, folder: &str) -> String {
    let git = |arguments: &str| {
        let arguments = format!("-C {folder} -c user.name=t -c user.email=t@t -c commit.gpgsign=false {arguments}");
        sandbox.command("git", &arguments).assert().success().get_output().stdout.clone()
    };
    for step in ["init -b main", "add -A", "commit -m change"] {
        git(step);
    }
    String::from_utf8(git("rev-parse HEAD")).unwrap().trim().to_owned()
}

#[test]
fn a_package_gives_its_own_modules_and_its_folder_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write_package("app", "test -f ../neighbour/Package.swift");
    sandbox.write_package("neighbour", "");
    sandbox.silmill("dump app -o out").success();
    assert_eq!(sandbox.list("out/app"), ALL_DUMPS);
    assert_eq!(sandbox.list("app"), ["Package.swift", "Sources"]);
    let flags = json!(["-I", "<path>", "-DMOCK", "-Xcc", "-g"]);
    assert_eq!(sandbox.json("out/app/manifest.json")["modules"]["Core"], flags);

    sandbox.silmill("run out -o results").success();
    let summary = sandbox.json("results/summary.json");
    assert_eq!(summary["stages"]["ossa"]["functions"], 3);
    assert_eq!(summary["packages"]["app"]["manifest"]["toolchain"], "Swift version 6.2.1 (mock)");
}

#[test]
fn the_same_sources_give_the_same_bytes_anywhere() {
    let manifests = [Sandbox::new(), Sandbox::new()].map(|sandbox| {
        sandbox.write_package("app", "");
        sandbox.silmill("dump app -o app/out").success();
        let line = "// app/Sources/App/start.swift @opened(\"00000000-0000-0000-0000-000000000001\")";
        assert!(sil(&sandbox, "app/out/app/App.raw.sil.zst").contains(line));
        assert!(sandbox.errors("dump app -o app/out", 0).contains("up to date"));
        sandbox.read("app/out/app/manifest.json")
    });
    assert_eq!(manifests[0], manifests[1]);
    assert!(!manifests[0].contains('/'), "{}", manifests[0]);
}

#[test]
fn a_rerun_does_only_what_is_missing_or_stale() {
    let sandbox = Sandbox::new();
    sandbox.write_package("app", "");
    let steps = |flags: &str| {
        sandbox.silmill(&format!("dump app -o out {flags}")).success();
        take_log(&sandbox).len()
    };
    assert_eq!([steps(""), steps(""), steps("--force")], [5, 0, 5]);
    sandbox.write("out/app/App.raw.sil.zst", "damaged");
    assert_eq!(steps(""), 2);
    assert_eq!(steps("--stages raw,ossa,lowered"), 3);
    assert_eq!(steps("--stages raw,ossa,lowered --frontend-flag -g"), 7);

    fs::remove_dir_all(sandbox.path("app/Sources/App")).unwrap();
    assert_eq!(steps("--stages raw"), 2);
    assert_eq!(sandbox.list("out/app"), ["Core.raw.sil.zst", "manifest.json"]);
    sandbox.command(SILMILL, "dump app -o out --stages raw").env("MOCK_VERSION", "6.3").assert().success();
    assert_eq!(take_log(&sandbox).len(), 2);
}

#[test]
fn a_rerun_notices_a_change_in_a_dependency_alone() {
    let sandbox = Sandbox::new();
    ["app", "neighbour"].into_iter().for_each(|folder| sandbox.write_package(folder, ""));
    let steps = |remote: &str| {
        sandbox.command(SILMILL, "dump app -o out").env("MOCK_REMOTE", remote).assert().success();
        take_log(&sandbox).len()
    };
    assert_eq!([steps("first"), steps("first")], [5, 0]);
    for file in ["neighbour/Sources/Core/one.swift", "app/Package.resolved"] {
        sandbox.write(file, "changed");
        assert_eq!([steps("first"), steps("first")], [5, 0], "{file}");
    }
    // A rebuild that resolves to another commit keeps none of the earlier dumps.
    sandbox.write("out/app/App.raw.sil.zst", "damaged");
    assert_eq!(steps("second"), 5);
    let dependencies = &sandbox.json("out/app/manifest.json")["dependencies"];
    assert!(dependencies["folders"]["../neighbour"].is_string() && dependencies["fetched"]["remote"] == "second");
}

#[test]
fn a_failed_build_is_logged_and_costs_only_what_did_not_build() {
    let sandbox = Sandbox::new();
    sandbox.write_package("all/bad", "echo 'no such module'; exit 1");
    sandbox.write("all/bad/Sources/App/broken", "");
    sandbox.write_package("all/group/good", "");
    assert!(sandbox.errors("dump all -o out", 3).contains("build failed with exit code 1: see out/bad/build.log"));
    assert!(sandbox.read("out/bad/build.log").contains("no such module"));
    assert_eq!(sandbox.list("out/bad"), ["Core.ossa.sil.zst", "Core.raw.sil.zst", "build.log", "manifest.json"]);
    assert_eq!(sandbox.list("out/good"), ALL_DUMPS);

    sandbox.write("all/bad/Package.swift", "");
    fs::remove_file(sandbox.path("all/bad/Sources/App/broken")).unwrap();
    sandbox.silmill("dump all -o out").success();
    assert_eq!(sandbox.list("out/bad"), ALL_DUMPS);
}

#[test]
fn a_module_that_crashes_the_compiler_goes_file_by_file() {
    let sandbox = Sandbox::new();
    sandbox.write_package("app", "");
    sandbox.write("app/Sources/Core/one.swift", "crash");
    assert!(sandbox.errors("dump app -o out --stages opaque", 3).contains("Core.opaque crashed with signal"));
    let files = ["App.opaque.sil.zst", "Core+one.opaque.log", "Core+two words.opaque.sil.zst", "Core.opaque.log"];
    assert_eq!(sandbox.list("out/app")[..4], files);
    assert!(sandbox.read("out/app/Core+one.opaque.log").contains("mock crash"));
    assert!(take_log(&sandbox)[1..].iter().all(|line| line.contains("-sil-verify-all")));
}

#[test]
fn no_child_outlives_a_time_out_or_our_own_death() {
    for is_killed in [false, true] {
        let sandbox = Sandbox::new();
        // Reading a named pipe ends only when all that hold it open are dead.
        sandbox.command("mkfifo", "alive").assert().success();
        let script = format!("exec >'{}'; trap '' INT; sleep 600 & sleep 600", sandbox.path("alive").display());
        sandbox.write_package("app", &script);
        let arguments = format!("dump app -o out --scratch scratch --timeout {}", if is_killed { 600 } else { 10 });
        let mut dump = sandbox.command(SILMILL, &arguments).stderr(std::process::Stdio::null()).spawn().unwrap();
        let mut pipe = fs::File::open(sandbox.path("alive")).unwrap();
        if is_killed {
            dump.kill().unwrap();
        }
        assert_eq!(dump.wait().unwrap().code(), (!is_killed).then_some(3));
        let (sender, ended) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(std::io::copy(&mut pipe, &mut std::io::sink()).is_ok()));
        assert_eq!(ended.recv_timeout(Duration::from_mins(2)), Ok(true));
        let manifest = sandbox.json("out/app/manifest.json");
        assert_eq!(manifest["finished"], !is_killed);
        assert_eq!(manifest["failures"]["build.log"]["reason"] == "timed out after 10 s", !is_killed);
    }
}

#[test]
fn an_interrupt_removes_the_builds_and_a_rerun_finishes() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("temporary")).unwrap();
    sandbox.command("mkfifo", "alive").assert().success();
    let alive = sandbox.path("alive");
    sandbox.write_package("app", &format!("if [ -p '{0}' ]; then exec >'{0}'; sleep 600; fi", alive.display()));
    let mut dump =
        sandbox.command(SILMILL, "dump app -o out").env("TMPDIR", sandbox.path("temporary")).spawn().unwrap();
    let _pipe = fs::File::open(&alive).unwrap();
    assert_eq!(sandbox.list("temporary").len(), 1);
    sandbox.command("sh", &format!("-c 'kill -INT {}'", dump.id())).assert().success();
    assert_eq!(dump.wait().unwrap().code(), Some(130));
    assert_eq!(
        (sandbox.list("temporary").len(), &sandbox.json("out/app/manifest.json")["finished"]),
        (0, &false.into())
    );
    fs::remove_file(alive).unwrap();
    sandbox.silmill("dump app -o out").success();
    assert_eq!(sandbox.json("out/app/manifest.json")["finished"], true);
}

#[test]
fn a_dataset_names_paths_and_revisions() {
    let sandbox = Sandbox::new();
    sandbox.write_package("data/repo", "");
    let first = commit(&sandbox, "data/repo");
    sandbox.write("data/repo/Sources/App/start.swift", "later");
    let second = commit(&sandbox, "data/repo");
    let entry = |name, url, revision| format!("[[package]]\nname = '{name}'\ngit = '{url}'\nrevision = '{revision}'\n");
    let entries = [
        entry("pinned", "repo", &*first),
        entry("tip", "repo", "main"),
        entry("lost", "$(touch run); missing", "main"),
        entry("option", "repo", "--orphan=x"),
    ];
    sandbox.write("data/set.toml", entries.concat() + "[[package]]\npath = 'repo'\n");
    sandbox.silmill("dump data/set.toml -o out").code(3);
    for (package, revision) in [("pinned", &first), ("tip", &second), ("repo", &second)] {
        assert_eq!(sandbox.json(&format!("out/{package}/manifest.json"))["revision"], **revision);
        assert_eq!(sil(&sandbox, &format!("out/{package}/App.raw.sil.zst")).contains("@later"), *revision == second);
    }
    for package in ["out/lost", "out/option"] {
        assert_eq!(sandbox.list(package), ["fetch.log", "manifest.json"]);
    }
    assert_eq!(sandbox.list("data"), ["repo", "set.toml"]);
}

#[test]
fn a_branch_that_cannot_be_fetched_keeps_its_last_dumps() {
    let sandbox = Sandbox::new();
    sandbox.write_package("repo", "");
    commit(&sandbox, "repo");
    sandbox.write("set.toml", "[[package]]\ngit = 'repo'\nrevision = 'main'\n");
    sandbox.silmill("dump set.toml -o out").success();
    fs::rename(sandbox.path("repo"), sandbox.path("away")).unwrap();
    sandbox.silmill("dump set.toml -o out").code(3);
    assert!(sandbox.path("out/repo/App.raw.sil.zst").exists() && sandbox.path("out/repo/fetch.log").exists());
    fs::rename(sandbox.path("away"), sandbox.path("repo")).unwrap();
    sandbox.silmill("dump set.toml -o out").success();
    assert_eq!(sandbox.list("out/repo"), ALL_DUMPS);
}

#[test]
fn the_compatibility_suite_is_read_through_its_index() {
    let sandbox = Sandbox::new();
    sandbox.write_package("repo", "");
    let pinned = commit(&sandbox, "repo");
    sandbox.write("suite/runner.py", "");
    let both = json!(["Linux", "Darwin"]);
    let build = |xfail| json!({ "action": "BuildSwiftPackage", "xfail": xfail });
    for (name, platforms, action) in [
        ("newest", &both, build(json!({ "issue": "1", "branch": "release/6.1" }))),
        ("older", &both, build(json!([{ "issue": "2", "compatibility": ["5.10"], "branch": ["release/6.2"] }]))),
        ("failing", &both, build(json!({ "issue": "3" }))),
        ("windows", &json!(["Windows"]), build(json!(null))),
        ("xcode", &both, json!({ "action": "BuildXcodeProjectTarget" })),
    ] {
        let [old, new] = if name == "older" { [&*pinned, "wrong"] } else { ["wrong", &pinned] };
        let pins = json!([{ "version": "5.10", "commit": new }, { "version": "5.9", "commit": old }]);
        let project = json!({ "path": name, "url": "../repo", "platforms": platforms, "compatibility": pins, "actions": [action] });
        sandbox.write(&format!("suite/projects/{name}.json"), project.to_string());
    }
    assert!(sandbox.errors("dump suite -o out", 0).contains("failing: skipped, expected to fail: 3"));
    assert_eq!(sandbox.list("out"), ["newest", "older"]);
    assert_eq!(sandbox.output("dump suite --list --filter ^old"), "older\n");
}

#[test]
fn loose_files_and_libraries_are_modules_of_their_own() {
    let sandbox = Sandbox::new();
    for file in ["loose/a-b.swift", "loose/a_b.swift", "loose/1.swift"] {
        sandbox.write(file, "text");
    }
    sandbox.silmill("dump loose loose/1.swift --libraries all --stages raw -o out").success();
    assert_eq!(sandbox.list("out/loose"), ["_1.raw.sil.zst", "a_b.raw.sil.zst", "a_b_.raw.sil.zst", "manifest.json"]);
    assert_eq!(sandbox.list("out/toolchain"), ["Tiny.raw.sil.zst", "manifest.json"]);
}

#[test]
fn bad_usage_is_refused_before_anything_is_built() {
    let sandbox = Sandbox::new();
    ["one/app", "two/app"].into_iter().for_each(|folder| sandbox.write_package(folder, ""));
    sandbox.write("escape.toml", "[[package]]\nname = '../escape'\npath = 'one/app'\n");
    sandbox.write("loose.toml", "[[package]]\ngit = 'one/app'\n");
    sandbox.write("taken/app/notes.log", "mine");
    for (arguments, message) in [
        ("one two -o out", "two packages are called \"app\""),
        ("escape.toml -o out", "must be a plain folder name"),
        ("loose.toml -o out", "needs either `path`, or `git` and `revision`"),
        ("taken -o out", "expected a Swift package"),
        ("one -o out --filter zebra", "matches no package"),
        ("--libraries Huge -o out", "it has: Tiny"),
        ("one -o out --toolchain two", "swift.org/install"),
        ("one -o taken", "was not made by"),
    ] {
        let errors = sandbox.errors(&format!("dump {arguments}"), 2);
        assert!(errors.contains(message), "{arguments}: {errors}");
    }
    let without_swift = sandbox.command(SILMILL, "dump one -o out").env("PATH", "").assert().code(2);
    assert!(String::from_utf8_lossy(&without_swift.get_output().stderr).contains("needs a Swift toolchain"));
    assert_eq!(sandbox.list(""), ["escape.toml", "loose.toml", "one", "taken", "two"]);
    assert_eq!(sandbox.list("taken/app"), ["notes.log"]);
}

#[test]
fn shards_share_out_the_packages() {
    let sandbox = Sandbox::new();
    ["a", "b", "c", "d", "e"].into_iter().for_each(|name| sandbox.write_package(&format!("all/{name}"), ""));
    let shards = ["1/2", "2/2"].map(|shard| sandbox.output(&format!("dump all --list --shard {shard}")));
    let mut names: Vec<_> = shards.iter().flat_map(|names| names.lines()).collect();
    names.sort_unstable();
    assert_eq!(names, ["a", "b", "c", "d", "e"]);
}

#[test]
#[ignore = "needs Swift"]
fn swift_dumps_c_targets_macros_plugins_and_dependencies() {
    let sandbox = Sandbox::new();
    let manifest = |body| {
        format!(
            "// swift-tools-version:5.9\nimport CompilerPluginSupport\nimport PackageDescription\nlet package = Package({body})"
        )
    };
    let library =
        r#"name: "lib", products: [.library(name: "Lib", targets: ["Lib"])], targets: [.target(name: "Lib")]"#;
    sandbox.write("all/lib/Package.swift", manifest(library));
    sandbox.write("all/lib/Sources/Lib/Lib.swift", "public func show(_ value: any Error) { print(value, #filePath) }");
    let app = r#"name: "app", dependencies: [.package(path: "../lib")], targets: [
        .target(name: "Shim"), .macro(name: "Macros"), .plugin(name: "Generate", capability: .buildTool()),
        .executableTarget(name: "App", dependencies: ["Shim", "Macros", .product(name: "Lib", package: "lib")], plugins: ["Generate"])]"#;
    sandbox.write("all/app/Package.swift", manifest(app));
    sandbox.write("all/app/Sources/Shim/include/shim.h", "int answer(void);");
    sandbox.write("all/app/Sources/Macros/Macros.swift", "@main struct Macros { static func main() {} }");
    sandbox.write("all/app/Sources/Shim/shim.c", "int answer(void) { return 42; }");
    sandbox.write("all/app/Sources/App/main.swift", "import Lib\nimport Shim\nprint(answer(), generated())");
    let plugin = r#"import PackagePlugin
        @main struct Generate: BuildToolPlugin {
            func createBuildCommands(context: PluginContext, target: Target) -> [Command] {
                let file = context.pluginWorkDirectory.appending("Generated.swift")
                let script = "echo 'func generated() -> Int { 1 }' > \(file)"
                return [.buildCommand(displayName: "", executable: Path("/bin/sh"), arguments: ["-c", script], outputFiles: [file])]
            }
        }"#;
    sandbox.write("all/app/Plugins/Generate/Generate.swift", plugin);
    let dump =
        |arguments: &str| sandbox.command(SILMILL, arguments).env("PATH", std::env::var("PATH").unwrap()).assert();
    dump("dump all -o out").success();
    let dumps = ["App.ossa.sil.zst", "App.raw.sil.zst", "Macros.ossa.sil.zst", "Macros.raw.sil.zst", "manifest.json"];
    assert_eq!(sandbox.list("out/app"), dumps);
    assert!(sil(&sandbox, "out/app/App.raw.sil.zst").contains("// generated()"));
    assert!(sandbox.json("out/app/manifest.json")["dependencies"]["folders"]["../lib"].is_string());
    dump("dump all/lib -o again").success();
    assert_eq!(sandbox.read("out/lib/manifest.json"), sandbox.read("again/lib/manifest.json"));

    dump(&format!("dump '{}' -o out --stages raw,ossa,lowered", repository("datasets/sample/sources").display()))
        .success();
    sandbox.silmill("run out -o results").success();
}
