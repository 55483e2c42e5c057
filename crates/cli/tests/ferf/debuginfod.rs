//! The debuginfod client's settings, against a server on loopback that misbehaves to order.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use ferf_testkit::{Ran, Scratch, needs};

use crate::with_stacks;

#[derive(Clone, Copy)]
enum Answer {
    File,
    /// The server sends the file, without a word on its size.
    Unsized,
    Status(u16),
    /// This many bytes of the file, and then the connection is closed.
    Cut(usize),
    /// This many bytes of the file, and then nothing until the client leaves.
    Stalled(usize),
}

struct Server {
    url: String,
    /// It holds the head of each request for the program's debug file, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

/// A `Client` is a recording of a stripped program, whose debug file is in the tree `served`.
struct Client {
    scratch: Scratch,
    id: String,
}

fn answer(mut stream: TcpStream, answer: Answer, file: &[u8]) -> std::io::Result<()> {
    let (status, sent) = match answer {
        Answer::Status(status) => (status, 0),
        Answer::Cut(sent) | Answer::Stalled(sent) => (200, sent),
        Answer::File | Answer::Unsized => (200, file.len()),
    };
    write!(stream, "HTTP/1.1 {status} Words\r\nConnection: close\r\n")?;
    if !matches!(answer, Answer::Unsized) {
        write!(stream, "Content-Length: {}\r\n", if status == 200 { file.len() } else { 0 })?;
    }
    stream.write_all(&[b"\r\n", &file[..sent]].concat())?;
    if matches!(answer, Answer::Stalled(_)) {
        stream.read_to_end(&mut Vec::new())?;
    }
    Ok(())
}

impl Client {
    fn new() -> Client {
        let scratch = with_stacks("");
        let id = scratch.out("ferf buildid-list -i stacks").trim().to_owned();
        // The padding takes the file beyond the 100 KiB that must come within the timeout.
        scratch.ok(&format!(
            "mkdir -p served/buildid/{id} && objcopy --only-keep-debug stacks served/buildid/{id}/debuginfo
             truncate -s 400K served/buildid/{id}/debuginfo && strip stacks
             ferf record -q -N -e cpu-clock:u -o perf.data ./stacks tree 60"
        ));
        Client { scratch, id }
    }

    /// Gives these answers in turn, and the last from then on. It has no other file.
    fn server(&self, answers: &'static [Answer]) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Server { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, path) = (server.requests.clone(), format!("/buildid/{}/debuginfo", self.id));
        let file = Arc::new(std::fs::read(self.scratch.path(&format!("served{path}"))).unwrap());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head =
                    Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n").to_lowercase();
                let (mut chosen, mut requests, file) =
                    (Answer::Status(404), requests.lock().unwrap(), file.clone());
                if head.contains(&path) {
                    chosen = answers[requests.len().min(answers.len() - 1)];
                    requests.push(head);
                }
                std::thread::spawn(move || answer(stream, chosen, &file));
            }
        });
        server
    }

    fn report(&self, settings: &str, urls: &str) -> Ran {
        self.scratch.ok(&format!(
            "env -u XDG_CACHE_HOME no_proxy=127.0.0.1 {settings} DEBUGINFOD_URLS=\"{urls}\" ferf report"
        ))
    }

    /// Runs a report that must find the file, and empties the cache.
    #[track_caller]
    fn finds(&self, settings: &str, urls: &str) -> String {
        let ran = self.report(settings, urls);
        assert!(ran.out.contains("[.] spin"), "{ran:?}");
        self.scratch.ok("rm -rf .cache/debuginfod_client");
        ran.err
    }

    /// Runs a report that must not find the file, say `words`, and leave nothing of it in the cache.
    #[track_caller]
    fn is_told(&self, settings: &str, urls: &str, words: &str) {
        let ran = self.report(settings, urls);
        assert!(!ran.out.contains("[.] spin") && ran.err.contains(words), "{ran:?}");
        assert_eq!(self.scratch.out(&format!("find . -path '*client/{}/*'", self.id)), "");
    }
}

impl Server {
    fn asked(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

#[test]
fn a_file_beyond_a_limit_is_explained_and_is_not_remembered_as_absent() {
    needs!(Events);
    let client = Client::new();
    for answers in [&[Answer::File], &[Answer::Unsized], &[Answer::Status(406)]] {
        let server = client.server(answers);
        client.is_told("DEBUGINFOD_MAXSIZE=409599", &server.url, "fix: raise DEBUGINFOD_MAXSIZE");
        assert!(
            matches!(&server.requests.lock().unwrap()[..], [one] if one.contains("x-debuginfod-maxsize: 409599"))
        );
    }
    for size in [0, 409_600] {
        client.finds(&format!("DEBUGINFOD_MAXSIZE={size}"), &client.server(&[Answer::Unsized]).url);
    }
    for (settings, answers, words) in [
        ("DEBUGINFOD_TIMEOUT=1", &[Answer::Stalled(10)], "fix: raise DEBUGINFOD_TIMEOUT"),
        ("DEBUGINFOD_TIMEOUT=1", &[Answer::Stalled(200_000)], "fix: raise DEBUGINFOD_TIMEOUT"),
        (
            "DEBUGINFOD_TIMEOUT=0 DEBUGINFOD_MAXTIME=1",
            &[Answer::Stalled(10)],
            "fix: raise DEBUGINFOD_MAXTIME",
        ),
    ] {
        client.is_told(&format!("DEBUGINFOD_RETRY_LIMIT=0 {settings}"), &client.server(answers).url, words);
    }
}

#[test]
fn a_failure_is_tried_again_up_to_the_limit_and_after_the_other_servers() {
    needs!(Events);
    let client = Client::new();
    let flaky = client.server(&[Answer::Status(503), Answer::Cut(5000), Answer::File]);
    assert!(!client.finds("", &flaky.url).contains("debuginfod server"));
    for (settings, attempts) in [("", 3), ("DEBUGINFOD_RETRY_LIMIT=0", 1), ("DEBUGINFOD_RETRY_LIMIT=4", 5)] {
        let busy = client.server(&[Answer::Status(503)]);
        client.is_told(settings, &format!("{0} {0}/", busy.url), "it answered with status 503");
        assert_eq!(busy.asked(), attempts, "{settings}");
    }
    let [busy, lacking, good] = [&[Answer::Status(503)], &[Answer::Status(404)], &[Answer::File]]
        .map(|answers| client.server(answers));
    client.finds("", &format!("{} {} {}", busy.url, lacking.url, good.url));
    assert_eq!([&busy, &lacking, &good].map(Server::asked), [1, 1, 1]);
    client.is_told("", &format!("{} {}", busy.url, lacking.url), "status 503");
    assert_eq!(lacking.asked(), 2);
}

#[test]
fn headers_are_sent_and_a_bad_one_is_told_without_its_text() {
    needs!(Events);
    let client = Client::new();
    let server = client.server(&[Answer::File]);
    client.scratch.ok("printf 'X-Team: one\\n \\n\\nprivate words\\nX-Zone:two\\n' > headers");
    let said = client.finds("DEBUGINFOD_HEADERS_FILE=headers", &server.url);
    let head = server.requests.lock().unwrap()[0].clone();
    assert!(head.contains("\nx-team: one") && head.contains("\nx-zone: two"), "{head}");
    assert!(said.contains("line 4 is not a header") && !said.contains("private"), "{said}");
    assert!(client.finds("DEBUGINFOD_HEADERS_FILE=absent", &server.url).contains("headers in absent"));
    client.is_told("", &client.server(&[Answer::Status(401)]).url, "DEBUGINFOD_HEADERS_FILE");
}

#[test]
fn a_directory_can_be_a_server_and_signatures_are_never_waived() {
    needs!(Events);
    let client = Client::new();
    client.scratch.ok("ln -s served 'a tree'");
    assert_eq!(client.finds("", "file://$PWD/served/").matches("debuginfod:").count(), 0);
    let said = client.finds("DEBUGINFOD_VERBOSE=1 DEBUGINFOD_PROGRESS=1", "file://localhost$PWD/a%20tree");
    assert!(
        said.contains("debuginfod: asking for file://") && said.contains("409600 of 409600 bytes"),
        "{said}"
    );
    client.is_told("", "file://$PWD/absent", "there is no such directory");
    client.is_told(
        "DEBUGINFOD_CACHE_PATH=perf.data/cache",
        "file://$PWD/served",
        "set DEBUGINFOD_CACHE_PATH",
    );

    let server = client.server(&[Answer::File]);
    client.is_told("", &format!("ima:enforcing {}", server.url), "cannot check the signatures");
    assert_eq!(server.asked(), 0);
    client.finds("", &format!("ima:enforcing {} ima:ignore file://$PWD/served", server.url));
}

#[test]
fn the_caches_control_files_are_made_and_obeyed() {
    needs!(Events);
    let client = Client::new();
    let (scratch, server) = (&client.scratch, client.server(&[Answer::Status(404), Answer::File]));
    scratch.ok("mkdir .debuginfod_client_cache && ln -s .debuginfod_client_cache cache");
    let has_names = || client.report("", &server.url).out.contains("[.] spin");
    assert_eq!((has_names(), has_names(), server.asked()), (false, false, 1));
    let controls = scratch.out("cd cache && cat cache_clean_interval_s max_unused_age_s cache_miss_s");
    assert_eq!(controls, "86400\n604800\n600\n");
    scratch.ok("echo 0 > cache/cache_miss_s");
    assert_eq!((has_names(), has_names(), server.asked()), (true, true, 2));

    scratch.ok("cd cache; for name in 0000000000000001/debuginfo 0000000000000002/notes mine/debuginfo; do
             mkdir ${name%/*} && echo old > $name && touch -d '8 days ago' $name
         done");
    let left = || {
        assert!(has_names());
        scratch.out("cd cache && ls -d 000000000000000? mine/*")
    };
    assert_eq!(left(), "0000000000000001\n0000000000000002\nmine/debuginfo\n");
    scratch.ok("touch -d '2 days ago' cache/cache_clean_interval_s");
    assert_eq!((left().as_str(), server.asked()), ("0000000000000002\nmine/debuginfo\n", 2));
}

#[test]
fn the_cache_takes_debug_files_only_from_the_servers_that_it_is_told_to_ask() {
    needs!(Events);
    let client = Client::new();
    let (server, scratch, id) = (client.server(&[Answer::File]), &client.scratch, &client.id);
    let url = &server.url;
    let start = "rm -rf .debug .cache .perfconfig; unset XDG_CACHE_HOME; export no_proxy=127.0.0.1";
    let is_kept = format!("cmp .debug/$PWD/stacks/{id}/debug served/buildid/{id}/debuginfo");
    scratch.ok(&format!("{start}; DEBUGINFOD_URLS={url} ferf buildid-cache -a stacks && ! {is_kept}"));
    assert!(server.requests.lock().unwrap().is_empty());
    for line in [
        format!("ferf buildid-cache --debuginfod={url} -a stacks"),
        format!("DEBUGINFOD_URLS={url} ferf buildid-cache --debuginfod -u stacks"),
        format!("ferf config buildid-cache.debuginfod={url}; ferf buildid-cache -a stacks"),
    ] {
        scratch.ok(&format!("{start}; {line} && {is_kept}"));
    }
    let lacking = client.server(&[Answer::Status(404)]).url;
    scratch.fails(
        &format!("{start}; ferf buildid-cache --debuginfod={lacking} -a stacks"),
        0,
        "without a debug file",
    );
    scratch.fails(&format!("{start}; ferf buildid-cache --debuginfod -a stacks"), 0, "no server to ask");
}

#[test]
fn a_recorder_stores_the_servers_names_only_on_request() {
    needs!(Events);
    let Client { scratch, .. } = Client::new();
    for (flag, is_named) in [
        ("", false),
        ("--debuginfod", true),
        ("--debuginfod=file://$PWD/served", true),
        ("--debuginfod=off", false),
    ] {
        scratch.ok(&format!(
            "env -u XDG_CACHE_HOME DEBUGINFOD_URLS=file://$PWD/served ferf record -q -N {flag} -e cpu-clock:u -o perf.data ./stacks tree 60
             rm -rf .cache"
        ));
        assert_eq!(scratch.out("ferf report").contains("[.] spin"), is_named, "{flag}");
    }
}
