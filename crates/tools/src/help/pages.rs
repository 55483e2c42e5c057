//! The manual as HTML and as an Info file, from the same declarations as the help.

use super::{LEADING_FLAGS, SUMMARY, USAGE, overview};
use crate::shared::command::Command;

/// Returns the name of a subcommand's page, or of the main one.
pub fn name(command: Option<&Command>) -> String {
    command.map_or("ferf".to_owned(), |command| format!("ferf-{}", command.name))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\n', "<br>")
}

/// Each term is HTML already, and each description is text.
fn definitions<T: AsRef<str>>(entries: impl Iterator<Item = (String, T)>) -> String {
    let entry =
        |(term, text): (String, T)| format!("<dt><code>{term}</code><dd>{}\n", escaped(text.as_ref()));
    format!("<dl>\n{}</dl>\n", entries.map(entry).collect::<String>())
}

fn introduction(summary: &str, usage: &str) -> String {
    format!("<p>{}.</p>\n<pre>ferf {}</pre>\n", escaped(summary), escaped(usage))
}

fn section(command: &Command) -> String {
    let flags = command.sorted_flags().into_iter().map(|flag| {
        let setting = flag.setting.map_or(String::new(), |key| format!("\nconfig key: {key}"));
        (escaped(&(flag.names() + &flag.value())), format!("{}{setting}", flag.help))
    });
    let examples = command.examples.iter().map(|(what, words)| (escaped(&format!("ferf {words}")), what));
    introduction(command.summary, &command.usage()) + &definitions(flags) + &definitions(examples)
}

pub fn html(all: &[&Command], command: Option<&Command>) -> String {
    let body = match command {
        Some(command) => {
            let child = |child: &&Command| format!("<h2>{}</h2>\n{}", child.name, section(child));
            let children: String = command.descendants().iter().map(child).collect();
            section(command) + &children + "<p>See also <a href=\"ferf.html\">ferf</a>.</p>\n"
        }
        None => {
            let link = |command: &&Command| {
                (format!("<a href=\"{}.html\">{}</a>", name(Some(command)), command.name), command.summary)
            };
            let flags = LEADING_FLAGS.into_iter().map(|(flag, help)| (flag.to_owned(), help));
            introduction(SUMMARY, USAGE) + &definitions(all.iter().map(link)) + &definitions(flags)
        }
    };
    let title = name(command);
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{title}</title>\n\
         <style>:root {{ color-scheme: light dark }} body {{ max-width: 60em; margin: 2em auto }} dt {{ margin-top: .5em }}</style>\n\
         <h1>{title}</h1>\n{body}</html>\n"
    )
}

/// Returns the whole manual, with a node for each page.
pub fn info(all: &[&Command]) -> String {
    let node =
        |name: &str, up: &str, text: &str| format!("\x1f\nFile: ferf.info,  Node: {name},  Up: {up}\n{text}");
    let entry = |command: &&Command| format!("* {}::  {}\n", name(Some(command)), command.summary);
    let menu = format!(
        "\n{SUMMARY}.\n\n* Menu:\n\n* ferf::  Usage\n{}\n",
        all.iter().map(entry).collect::<String>()
    );
    let page = |command: &&Command| {
        let parts = [*command].into_iter().chain(command.descendants());
        node(&name(Some(command)), "Top", &parts.map(|part| part.help("ferf")).collect::<String>())
    };
    node("Top", "(dir)", &menu)
        + &node("ferf", "Top", &overview("ferf", all))
        + &all.iter().map(page).collect::<String>()
}
