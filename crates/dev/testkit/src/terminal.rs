//! A real terminal to type in and look at: a tmux server of the test's own.

use std::time::{Duration, Instant};

use crate::Scratch;

/// It runs one command line, and then says how that ended and whether the terminal's settings are as before.
pub struct Terminal {
    scratch: Scratch,
    socket: String,
}

impl Scratch {
    /// Starts `line` on this machine, in a terminal of this many columns and lines.
    pub fn terminal(&self, line: &str, width: usize, height: usize) -> Terminal {
        let socket = (0..).map(|number| format!("tmux{number}")).find(|name| !self.path(name).exists());
        let terminal = Terminal { scratch: self.host(), socket: socket.unwrap() };
        let script = format!(
            "trap : INT; before=$(stty -g)\n{line}\n\
             status=$?; [ \"$before\" = \"$(stty -g)\" ] && settings=kept; echo \"[exit $status, settings $settings]\"\n\
             exec sleep 600\n"
        );
        std::fs::write(self.path(&format!("{}.sh", terminal.socket)), script).unwrap();
        let start = format!("new-session -d -x {width} -y {height} bash {}.sh", terminal.socket);
        terminal.tmux(&format!("-f /dev/null set -g status off \\; set -s escape-time 0 \\; {start}"));
        terminal
    }
}

impl Terminal {
    /// Runs a command of tmux's.
    #[track_caller]
    pub fn tmux(&self, command: &str) -> String {
        self.scratch.out(&format!("env -u NO_COLOR -u TMUX LC_ALL=C.UTF-8 tmux -S {} {command}", self.socket))
    }

    /// Presses keys, which are shell words in tmux's spelling, such as `Down Enter / leaf C-c`. A key that follows
    /// `Escape` before the program has read it makes one sequence with it, so wait for the effect in between.
    #[track_caller]
    pub fn press(&self, keys: &str) -> &Terminal {
        self.tmux(&format!("send-keys {keys}"));
        self
    }

    pub fn text(&self) -> String {
        self.tmux("capture-pane -p")
    }

    /// Returns the screen with the escape sequences that give its colours.
    pub fn coloured(&self) -> String {
        self.tmux("capture-pane -p -e")
    }

    /// Returns the screen, once it is as `wanted` says and has been drawn whole. It waits for at most a minute.
    #[track_caller]
    pub fn when(&self, wanted: impl Fn(&str) -> bool) -> String {
        let (start, mut before) = (Instant::now(), String::new());
        loop {
            let text = self.text();
            if text == before && wanted(&text) {
                return text;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "the screen stayed like this:\n{text}");
            std::thread::sleep(Duration::from_millis(10));
            before = text;
        }
    }

    #[track_caller]
    pub fn shows(&self, words: &str) -> String {
        self.when(|text| text.contains(words))
    }

    #[track_caller]
    pub fn lacks(&self, words: &str) -> String {
        self.when(|text| !text.contains(words))
    }

    /// Returns the screen after the command has ended, which must have left the terminal as it found it.
    #[track_caller]
    pub fn ended(&self) -> String {
        let text = self.shows("[exit ");
        assert!(text.contains(", settings kept]"), "{text}");
        let modes = self.tmux("display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}'");
        assert_eq!(modes, "0 1 1\n", "the alternate screen, the cursor and wrapping");
        text
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.scratch.run(&format!("tmux -S {} kill-server", self.socket));
    }
}
