//! SARIF 2.1.0, which code scanning reads.

use super::repository::{Place, Repository};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use racewatch_abi::EXIT_FAILURE;
use racewatch_report::document::{Document, Entry, Frame, Operation, Stack};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";
/// GitHub refuses the whole file for a result's location that lacks one.
const PHYSICAL: &str = "physicalLocation";
const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_');

pub fn log(document: &Document, repository: &Repository) -> Value {
    let kinds: BTreeSet<_> = document.findings.iter().map(|entry| entry.kind).collect();
    let results = document.findings.iter();
    let warnings = document.warnings.iter();
    let warnings = warnings.map(|text| json!({"level": "warning", "message": message(text)}));
    // Without a finding, any failure may have kept code from being checked.
    let is_complete = match document.findings.is_empty() {
        true => document.status == 0,
        false => document.status != EXIT_FAILURE,
    };
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "racewatch",
                "semanticVersion": document.racewatch,
                "rules": Value::from_iter(kinds.into_iter().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": is_complete,
                "exitCode": document.status,
                "toolExecutionNotifications": Value::from_iter(warnings),
            }],
            "originalUriBaseIds": {ROOT: {"uri": uri(&repository.root.join(""))}},
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(results.map(|entry| result(entry, repository))),
        }],
    })
}

fn rule(kind: &str) -> Value {
    let description = match kind {
        "data-race" => "Two threads access the same memory, one writes, and nothing orders them.",
        "use-after-free" => "Memory is used after it was freed.",
        "lock-order-inversion" => "Locks are taken in orders that can deadlock.",
        "deadlock" => "In some schedule, all threads wait for ever.",
        "no-progress" => "In some schedule, the threads run on and get nowhere.",
        "failure" => "In some schedule, the program panics, crashes or exits with an error.",
        "thread-leak" => "A thread has ended, and was neither joined nor detached.",
        "signal-unsafe-call" => "A signal's handler uses the allocator.",
        "errno-in-signal-handler" => "A signal's handler changes errno.",
        "ignore-not-ended" => "A thread ends inside a region that is ignored.",
        "double-lock" => "A thread locks a mutex that it holds.",
        "bad-unlock" => "A thread unlocks a lock that it does not hold.",
        "bad-read-lock" | "bad-read-unlock" => "A lock is used in the wrong mode.",
        "destroy-locked" => "A lock is destroyed while it is held.",
        "invalid-lock" => "A mutex is used that is uninitialised or destroyed.",
        "lock-held" => "A lock is held where the program says that none may be.",
        other => other,
    };
    json!({
        "id": kind,
        "shortDescription": {"text": kind.replace('-', " ")},
        "fullDescription": {"text": description},
        "help": {"text": description},
        "defaultConfiguration": {"level": "error"},
    })
}

fn result(finding: &Entry, repository: &Repository) -> Value {
    let related = |(id, operation): (usize, &Operation)| {
        let mut location = location(operation.stack.focused()?, repository);
        location.get(PHYSICAL)?;
        location["id"] = id.into();
        location["message"] = message(&operation.description);
        Some(location)
    };
    let stack = |(description, stack): (&String, &Stack)| {
        let frame = |frame| json!({"location": location(frame, repository)});
        let frames = Value::from_iter(stack.frames.iter().map(frame));
        json!({"message": message(description), "frames": frames})
    };
    let operations = finding.operations.iter();
    let memory = finding.memory.iter();
    let allocation = memory.filter_map(|it| Some((&it.description, it.stack.as_ref()?)));
    let stacks = operations.clone().map(|it| (&it.description, &it.stack));
    // The schema allows no stack twice.
    let mut unique = Vec::new();
    for stack in stacks.chain(allocation).map(stack) {
        if !unique.contains(&stack) {
            unique.push(stack);
        }
    }
    let mut focus = (finding.focused()).map_or(json!({}), |frame| location(frame, repository));
    // Without debug data, only the program is known.
    focus[PHYSICAL] = physical(repository.place_of(finding).unwrap_or_else(|| Place {
        path: finding.programs.first().map_or("unknown", |it| it).into(),
        line: Some(1),
        column: None,
    }));
    let mut result = json!({
        "ruleId": finding.kind,
        "level": "error",
        "message": message(&finding.title),
        "locations": [focus],
        "relatedLocations": Value::from_iter(operations.enumerate().filter_map(related)),
        "stacks": unique,
        "partialFingerprints": {"racewatch/v1": finding.fingerprint},
        "properties": {"suppression": finding.suppression, "tests": finding.tests},
    });
    if let Some(fix) = fix(finding, repository) {
        result["fixes"] = json!([fix]);
    }
    result
}

fn fix(finding: &Entry, repository: &Repository) -> Option<Value> {
    // The schema allows one change for each file.
    let mut files = BTreeMap::<_, (Value, Vec<Value>)>::new();
    for edit in &finding.edits {
        let place = repository.place(&edit.frame)?;
        let (path, end) = (place.path.clone(), place.column? + edit.old.chars().count());
        let mut place = physical(place);
        place["region"]["endColumn"] = end.into();
        let (_, replacements) = files
            .entry(path)
            .or_insert((place["artifactLocation"].take(), Vec::new()));
        replacements
            .push(json!({"deletedRegion": place["region"], "insertedContent": {"text": edit.new}}));
    }
    let change = |(file, all)| json!({"artifactLocation": file, "replacements": all});
    (!files.is_empty()).then(|| {
        json!({
            "description": message("Make the ordering stronger"),
            "artifactChanges": Value::from_iter(files.into_values().map(change)),
        })
    })
}

/// In a message, braces are placeholders and square brackets are links.
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

fn location(frame: &Frame, repository: &Repository) -> Value {
    let mut location = json!({});
    if let Some(function) = &frame.function {
        location["logicalLocations"] =
            json!([{"fullyQualifiedName": function, "kind": "function"}]);
    }
    match repository.place(frame) {
        Some(place) => location[PHYSICAL] = physical(place),
        None => location["message"] = message(&frame.place),
    }
    location
}

fn physical(place: Place) -> Value {
    let mut physical = json!({});
    physical["artifactLocation"]["uri"] = uri(&place.path).into();
    if place.path.is_relative() {
        physical["artifactLocation"]["uriBaseId"] = ROOT.into();
    }
    if let Some(line) = place.line {
        physical["region"]["startLine"] = line.into();
    }
    if let Some(column) = place.column {
        physical["region"]["startColumn"] = column.into();
    }
    physical
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    let path = percent_encode(path.as_os_str().as_bytes(), NOT_IN_PATH);
    format!("{scheme}{path}")
}
