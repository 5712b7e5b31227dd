//! A stream as the frames that its events repeat, and one short line for each event.
//!
//! In a frame, `%v` stands for a JSON value, `%s` for a number of spaces and `%%` for a percent sign. An event is
//! `[frame, value…]`, or just the value if there is one and the frame is the previous event's.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::LARGEST_BODY;
use crate::dialect::fields;
use crate::wire::json::{self, Cursor};
use crate::wire::{Document, Event};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Hole {
    Value,
    /// A request's field that the answer repeats. It is always left open, so that it can be a shared part.
    Echo,
    Spaces,
}

/// An event without its values: the text before each hole, and last the text after them all.
type Skeleton<'a> = Vec<(&'a str, Option<Hole>)>;

/// The frames, and each event's line. `share` may swap an echoed value for a reference to a part.
pub fn encode(stream: &Document, mut share: impl FnMut(&str) -> String) -> (Vec<String>, Vec<String>) {
    let text = &stream.text;
    let (mut kinds, mut positions, mut events) = (Vec::new(), HashMap::new(), Vec::new());
    for event in stream.events() {
        let (holes, mut at) = (holes(&event), event.span.start);
        let mut skeleton: Vec<_> = holes
            .iter()
            .map(|(span, hole)| (&text[std::mem::replace(&mut at, span.end)..span.start], Some(*hole)))
            .collect();
        skeleton.push((&text[at..event.span.end], None));
        let values: Vec<&str> = holes.into_iter().map(|(span, _)| &text[span]).collect();
        let position = *positions.entry(skeleton.clone()).or_insert(kinds.len());
        if position == kinds.len() {
            // A value is part of the frame until an event is seen to have another.
            let fixed =
                values.iter().zip(&skeleton).map(|(value, (_, hole))| (*hole != Some(Hole::Echo)).then_some(*value));
            kinds.push((fixed.collect::<Vec<_>>(), skeleton));
        }
        kinds[position]
            .0
            .iter_mut()
            .zip(&values)
            .for_each(|(fixed, value)| *fixed = fixed.filter(|fixed| fixed == value));
        events.push((position, values));
    }

    let frame = |(fixed, skeleton): &(Vec<Option<&str>>, Skeleton)| {
        let piece =
            |(at, (literal, hole)): (usize, &(&str, Option<Hole>))| match (hole, fixed.get(at).copied().flatten()) {
                (None, _) => literal.replace('%', "%%"),
                (_, Some(value)) => [*literal, value].concat().replace('%', "%%"),
                (Some(hole), None) => literal.replace('%', "%%") + if *hole == Hole::Spaces { "%s" } else { "%v" },
            };
        skeleton.iter().enumerate().map(piece).collect()
    };
    let mut previous = None;
    let line = |(position, values): (usize, Vec<&str>)| {
        let (fixed, skeleton) = &kinds[position];
        let open = values.into_iter().zip(skeleton).zip(fixed).filter(|(_, fixed)| fixed.is_none());
        let spelled = open.map(|((value, (_, hole)), _)| match hole {
            Some(Hole::Spaces) => value.len().to_string(),
            Some(Hole::Echo) => share(value),
            _ => value.to_owned(),
        });
        let items: Vec<String> = [position.to_string()].into_iter().chain(spelled).collect();
        match (previous.replace(position) == Some(position), items.as_slice()) {
            (true, [_, only]) if !only.starts_with('[') => only.clone(),
            _ => format!("[{}]", items.join(",")),
        }
    };
    let lines = events.into_iter().map(line).collect();
    (kinds.iter().map(frame).collect(), lines)
}

fn holes(event: &Event) -> Vec<(Range<usize>, Hole)> {
    let Some((data, offset)) = event.data() else { return Vec::new() };
    let (mut cursor, mut holes) = (Cursor::new(&data), Vec::new());
    if walk(&mut cursor, "", &mut holes).is_err() {
        return Vec::new();
    }
    // Anthropic pads each event with a random number of spaces before its last brace.
    if let Some(inside) = cursor.since(0).strip_suffix('}').filter(|_| event.data_spans().count() == 1) {
        holes.push((inside.trim_end_matches(' ').len()..inside.len(), Hole::Spaces));
    }
    holes.into_iter().map(|(span, hole)| (offset + span.start..offset + span.end, hole)).collect()
}

fn walk(cursor: &mut Cursor, field: &str, holes: &mut Vec<(Range<usize>, Hole)>) -> json::Result<()> {
    let (first, start) = (cursor.peek(), cursor.position());
    let is_echo = fields::is_echo(field) && cursor.clone().value().is_ok_and(|value| json::minify(value) == value);
    match first {
        Some(b'{') if !is_echo => cursor.object(|cursor, key| walk(cursor, key.raw, holes)),
        Some(b'[') if !is_echo => cursor.array(|cursor| walk(cursor, "", holes)),
        _ => cursor
            .value()
            .map(|value| holes.push((start..start + value.len(), if is_echo { Hole::Echo } else { Hole::Value }))),
    }
}

/// The stream's text. `resolve` turns an array or an object in an event's line into the text that it stands for.
pub fn decode(
    frames: &[String],
    events: &str,
    resolve: impl Fn(&str) -> Result<String, String>,
) -> Result<String, String> {
    let frames =
        frames.iter().map(|frame| split(frame)).collect::<Option<Vec<_>>>().ok_or("a frame has a stray `%`")?;
    let (mut values, mut lines, mut frame) = (Vec::new(), Vec::new(), "");
    let line = |cursor: &mut Cursor<'_>| -> json::Result<()> {
        let start = values.len();
        let mut value = |cursor: &mut Cursor| {
            cursor.value().map(|value| values.push(cursor.position() - value.len()..cursor.position()))
        };
        if cursor.peek() == Some(b'[') {
            cursor.array(value)?;
            frame = if values.len() > start { &events[values.remove(start)] } else { "" };
        } else {
            value(cursor)?;
        }
        lines.push((frame.parse().ok().and_then(|position: usize| frames.get(position)), start..values.len()));
        Ok(())
    };
    Cursor::new(events).array(line).map_err(|error| format!("its events are {error}"))?;

    let fixed = |frame: &Frame| frame.iter().map(|(literal, _)| literal.len()).sum::<usize>();
    let length = events.len() + lines.iter().filter_map(|(frame, _)| frame.map(fixed)).sum::<usize>();
    let too_large = || format!("it expands to more than {} MB", LARGEST_BODY >> 20);
    let mut text = String::with_capacity(Some(length).filter(|length| *length <= LARGEST_BODY).ok_or_else(too_large)?);
    for (number, (frame, own)) in lines.into_iter().enumerate() {
        let misfit = || format!("event {} does not fit its frame", number + 1);
        let frame = frame.filter(|frame| frame.len() == own.len() + 1).ok_or_else(misfit)?;
        let mut own = values[own].iter().map(|span| &events[span.clone()]);
        for (literal, is_spaces) in frame {
            text.push_str(literal);
            match own.next() {
                Some(count) if *is_spaces => {
                    text.push_str(&" ".repeat(count.parse::<u16>().map_err(|_| misfit())?.into()))
                }
                Some(value) if value.starts_with(['{', '[']) => text.push_str(&resolve(value)?),
                value => text.push_str(value.unwrap_or_default()),
            }
            if text.len() > LARGEST_BODY {
                return Err(too_large());
            }
        }
    }
    Ok(text)
}

/// The text before each hole, with whether that hole is `%s`, and last the text after them all.
type Frame<'a> = Vec<(Cow<'a, str>, bool)>;

fn split(frame: &str) -> Option<Frame<'_>> {
    let (mut pieces, mut literal, mut rest) = (Vec::new(), Cow::Borrowed(""), frame);
    while let Some((before, after)) = rest.split_once('%') {
        literal += before;
        match after.as_bytes().first()? {
            b'%' => literal += "%",
            kind @ (b'v' | b's') => pieces.push((std::mem::take(&mut literal), *kind == b's')),
            _ => return None,
        }
        rest = &after[1..];
    }
    pieces.push((literal + rest, false));
    Some(pieces)
}
