//! A temporary folder in which commands run, with the mock toolchain first on PATH.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use assert_cmd::assert::{Assert, OutputAssertExt};

use crate::support::repository;

pub const SILMILL: &str = env!("CARGO_BIN_EXE_silmill");

pub const HOSTILE_NAME: &str = "</script><img src=x onerror=alert(1)>";
/// The demangled names that [`Sandbox::write_boxes`] gives its functions, in order.
pub const NAMES: [&str; 4] = [HOSTILE_NAME, "== infix(_:_:)", "@objc 'Föö', \"漢\" <!--", "Array<A>.first"];

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(folder)).min_depth(1).max_depth(1).sort_by_file_name();
        entries.into_iter().map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect()
    }

    /// `arguments` are split as a shell would split them.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let path = format!("{}:{}", repository("tests/mock-toolchain/bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command.env("PATH", path).env("MOCK_LOG", self.path("mock.log")).env("SILMILL", SILMILL);
        command
    }

    pub fn silmill(&self, arguments: &str) -> Assert {
        self.command(SILMILL, arguments).assert()
    }

    /// The standard output of a command that must succeed.
    pub fn output(&self, arguments: &str) -> String {
        String::from_utf8(self.silmill(arguments).success().get_output().stdout.clone()).unwrap()
    }

    /// The standard error of a command that must exit with `code`.
    pub fn errors(&self, arguments: &str, code: i32) -> String {
        String::from_utf8(self.silmill(arguments).code(code).get_output().stderr.clone()).unwrap()
    }

    /// A package for the mock toolchain, with the modules `App` and `Core`. Building it runs `script`.
    pub fn write_package(&self, folder: &str, script: &str) {
        self.write(&format!("{folder}/Package.swift"), script);
        for source in ["App/start", "Core/one", "Core/two words"] {
            self.write(&format!("{folder}/Sources/{source}.swift"), source);
        }
    }

    /// A raw module with a function `fN` for each flag. Each has one box, which escapes if the flag is set.
    pub fn write_boxes(&self, file: &str, escapes: &[bool]) {
        let mut text = "sil_stage raw\n\nimport Builtin\n\n".to_owned();
        text += "sil @keep : $@convention(thin) (@owned { var Builtin.Int64 }) -> ()\n";
        for (number, &escapes) in escapes.iter().enumerate() {
            let kept = "%2 = function_ref @keep : $@convention(thin) (@owned { var Builtin.Int64 }) -> ()\n  \
                        %3 = apply %2(%0) : $@convention(thin) (@owned { var Builtin.Int64 }) -> ()";
            let end = if escapes { kept } else { "destroy_value %0" };
            text += &format!(
                "\n// {}\nsil [ossa] @f{number} : $@convention(thin) () -> () {{\nbb0:\n  \
                 %0 = alloc_box ${{ var Builtin.Int64 }}\n  {end}\n  %9 = tuple ()\n  return %9\n}}\n",
                NAMES[number % NAMES.len()]
            );
        }
        self.write(file, text);
    }

    /// Runs the folder `dumps`, and records it in `history.sqlite`.
    pub fn record_night(&self, date: &str, run_flags: &str) {
        self.silmill(&format!("run dumps -o results {run_flags}")).success();
        self.silmill(&format!("record results --history history.sqlite --date {date}")).success();
    }
}
