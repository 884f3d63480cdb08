//! Input past the limits, under a cap on memory and time, and output that cannot be written.

use std::fs;
use std::io::Write;

use crate::results::with_sample;
use crate::sandbox::{SILMILL, Sandbox};

/// The exit code and standard error of a command that runs under the shell's `limits`.
pub fn under(sandbox: &Sandbox, limits: &str, arguments: &str) -> (Option<i32>, String) {
    let output = sandbox.command("sh", &format!("-c '{limits}; exec \"$SILMILL\" {arguments}'")).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}

/// A limit on file size fails a write as a full disk does.
pub const FULL_DISK: &str = "trap \"\" XFSZ; ulimit -f 1";

/// Runs `bytes` beside a good file, which it must not cost. Gives the exit code and standard error.
fn capped_run(name: &str, bytes: impl AsRef<[u8]>) -> (Option<i32>, String) {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("dumps/bad/{name}"), bytes);
    sandbox.write_boxes("dumps/good/A.sil", &[false]);
    let result = under(&sandbox, "ulimit -d 1500000; ulimit -t 60", "run dumps -o out -j1");
    assert!(result.0.is_some(), "{name} killed the run: {}", result.1);
    assert_eq!(sandbox.json("out/summary.json")["packages"]["good"]["stages"]["raw"]["boxes_promoted"], 1);
    result
}

fn function(line: &str) -> String {
    format!("sil @f : $@convention(thin) () -> () {{\nbb0:\n  {line}\n  unreachable\n}} // end sil function 'f'\n")
}

#[test]
fn a_function_past_a_limit_is_refused_by_name() {
    let nested = format!("%0 = alloc_stack ${}Int{}", "(".repeat(100_000), ")".repeat(100_000));
    let long = format!("%0 = string_literal utf8 \"{}\"", "x".repeat(5 << 20));
    let huge = format!("// {}", "x".repeat(129 << 20));
    for (line, limit) in [(nested, "1000 levels"), (long, "4 MiB"), (huge, "128 MiB")] {
        let (code, errors) = capped_run("big.sil", function(&line));
        assert!(code == Some(3) && errors.contains(limit) && errors.len() < 2000, "{errors}");
        let sandbox = Sandbox::new();
        sandbox.write("big.sil", function(&line));
        sandbox.silmill("run big.sil -o out").code(3);
        assert_eq!(sandbox.json("out/summary.json")["statuses"]["over_limit"], 1);
    }
    let sandbox = Sandbox::new();
    sandbox.write("big.sil", function(&format!("%0 = alloc_stack ${}", "(".repeat(2000))));
    sandbox.silmill("run big.sil -o out").code(3);
    assert_eq!(sandbox.json("out/summary.json")["statuses"]["over_limit"], 1);
}

#[test]
fn a_file_past_the_limit_or_the_memory_is_refused_by_name() {
    let lines = vec![b'\n'; 64 << 20];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&lines[..1 << 20]).unwrap();
    for (name, bytes, cause) in [
        ("stated.sil.zst", zstd::bulk::compress(&lines, 1).unwrap().repeat(33), "it is larger than the limit of 2 GiB"),
        ("within.sil.zst", zstd::bulk::compress(&lines, 1).unwrap().repeat(31), "out of memory"),
        ("streamed.sil.zst", zstd::encode_all(&lines[..], 1).unwrap().repeat(33), "out of memory"),
        ("streamed.sil.gz", gzip.finish().unwrap().repeat(2049), "out of memory"),
    ] {
        let (code, errors) = capped_run(name, bytes);
        assert!(code == Some(3) && errors.contains(&format!("{name}: {cause}")), "{errors}");
    }
    let sandbox = Sandbox::new();
    fs::File::create(sandbox.path("sparse.sil")).unwrap().set_len(3 << 30).unwrap();
    assert!(sandbox.errors("run sparse.sil -o out", 3).contains("limit of 2 GiB"));
}

#[test]
fn a_file_past_the_limit_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("dumps/endless.sil.zst", zstd::bulk::compress(&vec![b'\n'; 64 << 20], 1).unwrap().repeat(33));
    sandbox.write_boxes("dumps/other/A.sil", &[false]);
    assert!(sandbox.errors("run dumps -o out -j1", 3).contains("endless.sil.zst: it is larger than"));
    assert_eq!(sandbox.json("out/summary.json")["statuses"]["ok"], 1);
}

#[test]
fn what_repeats_without_end_fits_the_caps() {
    const TIMES: usize = 200_000;
    let nested = "struct A {\n".repeat(TIMES) + &"}\n".repeat(TIMES);
    assert_eq!(capped_run("nested.sil", nested + &function("%0 = alloc_stack $A")).0, Some(0));
    let (code, errors) = capped_run("unclosed.sil", "sil @f : $() -> () {\n".repeat(TIMES));
    assert!(code == Some(3) && errors.contains("cut short"), "{errors}");
}

#[test]
fn an_instruction_that_depends_on_its_own_result_is_refused() {
    let project = |result, operand| format!("%{result} = struct_element_addr %{operand}, #S.a\n  ");
    for lines in [project(0, 0), project(0, 2) + &project(1, 0) + &project(2, 1)] {
        let (code, errors) = capped_run("cycle.sil", function(&lines));
        assert!(code == Some(3) && errors.contains("depends on its own result"), "{errors}");
    }
    let used_above = "br bb2\nbb1:\n  %1 = tuple (%0, %0)\n  %2 = tuple (%1, %0)\n  unreachable\nbb2:\n  \
                      %0 = tuple ()\n  br bb1\nbb3:";
    assert_eq!(capped_run("forward.sil", function(used_above)), (Some(0), String::new()));
}

#[test]
fn a_full_disk_is_an_error_and_leaves_each_earlier_file() {
    let sandbox = with_sample();
    sandbox.record_night("2026-03-01", "");
    for command in [
        "opt dumps/graph-6.2/Graph.ossa.sil",
        "export results --format parquet",
        "export results --format remarks",
        "dashboard --history history.sqlite",
    ] {
        sandbox.write("kept/file", "earlier");
        let (code, errors) = under(&sandbox, FULL_DISK, &format!("{command} -o kept/file"));
        assert!(code == Some(2) && errors.contains("kept/file"), "{command}: {errors}");
        assert_eq!((sandbox.read("kept/file"), sandbox.list("kept").len()), ("earlier".to_owned(), 1));
    }
    let before = sandbox.output("dashboard --history history.sqlite -o -");
    assert_eq!(under(&sandbox, FULL_DISK, "record results --history history.sqlite --date 2026-03-02").0, Some(2));
    assert!(sandbox.output("dashboard --history history.sqlite -o -") == before);
}

#[test]
#[cfg(target_os = "linux")]
fn standard_output_on_a_full_disk_is_an_error() {
    let sandbox = with_sample();
    for arguments in crate::help::PRINTING_COMMANDS {
        let full = fs::File::create("/dev/full").unwrap();
        let output = sandbox.command(SILMILL, arguments).stdout(full).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && errors.contains("No space left"), "{arguments}: {errors}");
    }
}
