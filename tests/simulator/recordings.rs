//! Recorded sequences, and the command that compares them.

use crate::support::Folder;

#[test]
fn every_recorded_sequence_agrees() {
    for name in ["sequences.txt", "wide-sequences.txt"] {
        let path = std::path::absolute(format!("tests/data/h100/{name}")).unwrap();
        Folder::new().cuexit(&["conform", path.to_str().unwrap()]).has_status(0);
    }
}

/// The simulator was not fitted to these.
#[test]
fn nearly_every_held_out_sequence_agrees() {
    let path = std::path::absolute("tests/data/h100/held-out-sequences.txt").unwrap();
    Folder::new().cuexit(&["conform", "--at-least", "98", path.to_str().unwrap()]).has_status(0);
}

#[test]
fn a_difference_is_located() {
    let folder = Folder::new();
    folder.write("r.txt", "# a GPU\r\nctx_create,c0=0 alloc,m1=0\r\nretain,p=0 alloc,m1=0\r\n");
    folder
        .cuexit(&["conform", "r.txt"])
        .has_status(1)
        .says("r.txt:3: step 2: recorded alloc,m1=0, and the simulator gave alloc,m1=201");
    folder.cuexit(&["conform", "--at-least", "50", "r.txt"]).has_status(0).says("1 of 2 agree");
    folder.write("r.txt", "alloc=0").cuexit(&["conform", "r.txt"]).has_status(2).says("r.txt:1:");
}

#[test]
fn only_the_errors_for_a_stale_handle_count_alike() {
    let conform = |steps: &str| Folder::new().write("r.txt", steps).cuexit(&["conform", "r.txt"]);
    for code in [201, 400, 709] {
        conform(&format!(
            "ctx_create,c0=0 stream_create,s1=0 ctx_destroy,c0=0 stream_sync,s1={code}"
        ))
        .has_status(0);
    }
    conform("ctx_create,c0=0 stream_create,s1=0 ctx_destroy,c0=0 stream_sync,s1=0").has_status(1);
    conform("ctx_create,c0=0 ctx_destroy,c0=0 stream_create,s1=709").has_status(1);
}
