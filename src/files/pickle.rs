//! Reads a Python pickle as inert data: a call is recorded, never made.
//!
//! candle's reader copies what the memo shares and nests without bound, so that a few bytes can
//! exhaust the memory or the stack. Here objects lie in one list, and refer to each other by index.

use std::collections::HashMap;

pub(super) type Id = usize;

#[derive(Debug, PartialEq)]
pub(super) enum Object<'a> {
    Int(i64),
    Text(&'a str),
    /// A class or function, by its name without the module.
    Global(&'a str),
    /// A tuple, list or set.
    Sequence(Vec<Id>),
    /// Alternating keys and values.
    Dict(Vec<Id>),
    Call {
        function: Id,
        arguments: Id,
    },
    Persistent(Id),
    /// Values that no tensor needs: None, floats, bytes.
    Other,
}

pub(super) struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    pub root: Id,
}

impl<'a> Pickle<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, String> {
        let mut machine = Machine { rest: bytes, ..Machine::default() };
        loop {
            let offset = bytes.len() - machine.rest.len();
            let damaged = || format!("its pickle is damaged at byte {offset}");
            match machine.number::<1>().ok_or_else(damaged)? as u8 {
                b'.' => {
                    let root = machine.stack.pop().ok_or_else(damaged)?;
                    return Ok(Self { objects: machine.objects, root });
                }
                opcode => machine.run(opcode).ok_or_else(damaged)?,
            }
        }
    }

    pub(super) fn object(&self, id: Id) -> &Object<'a> {
        self.objects.get(id).unwrap_or(&Object::Other)
    }

    pub(super) fn int(&self, id: Id) -> Option<i64> {
        if let Object::Int(value) = self.object(id) { Some(*value) } else { None }
    }

    pub(super) fn text(&self, id: Id) -> Option<&'a str> {
        if let Object::Text(text) = self.object(id) { Some(text) } else { None }
    }

    pub(super) fn sequence(&self, id: Id) -> Option<&[Id]> {
        if let Object::Sequence(items) = self.object(id) { Some(items) } else { None }
    }

    /// A dictionary's entries that have text for a key, in order.
    pub(super) fn entries(&self, id: Id) -> Option<impl Iterator<Item = (&'a str, Id)>> {
        let Object::Dict(items) = self.object(id) else { return None };
        Some(items.as_chunks().0.iter().filter_map(|&[key, value]| Some((self.text(key)?, value))))
    }

    /// The arguments, if `id` is a call of the function `name`.
    pub(super) fn call_of(&self, name: &str, id: Id) -> Option<&[Id]> {
        let &Object::Call { function, arguments } = self.object(id) else { return None };
        self.sequence(arguments).filter(|_| *self.object(function) == Object::Global(name))
    }
}

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

impl<'a> Machine<'a> {
    /// The opcodes that protocols 2 to 4 write, named as in Python's `pickletools`.
    fn run(&mut self, opcode: u8) -> Option<()> {
        let object = match opcode {
            0x80 /* PROTO */ => return self.take(1).map(drop),
            0x95 /* FRAME */ => return self.take(8).map(drop),
            b'(' /* MARK */ => {
                self.marks.push(self.stack.len());
                return Some(());
            }
            // BUILD sets attributes, and none matters.
            b'b' | b'0' /* POP */ => return self.stack.pop().map(drop),
            b'q' /* BINPUT */ => return self.number::<1>().and_then(|key| self.remember(key)),
            b'r' /* LONG_BINPUT */ => return self.number::<4>().and_then(|key| self.remember(key)),
            0x94 /* MEMOIZE */ => return self.remember(self.memo.len() as u64),
            b'h' /* BINGET */ => return self.number::<1>().and_then(|key| self.recall(key)),
            b'j' /* LONG_BINGET */ => return self.number::<4>().and_then(|key| self.recall(key)),
            b'a' /* APPEND */ => return self.pop(1).and_then(|items| self.extend(items)),
            b's' /* SETITEM */ => return self.pop(2).and_then(|items| self.extend(items)),
            b'e' | b'u' | 0x90 /* APPENDS, SETITEMS, ADDITEMS */ => {
                return self.pop_to_mark().and_then(|items| self.extend(items));
            }

            b'N' | 0x88 | 0x89 /* NONE, NEWTRUE, NEWFALSE */ => Object::Other,
            b'G' /* BINFLOAT */ => self.take(8).map(|_| Object::Other)?,
            b'C' /* SHORT_BINBYTES */ => self.sized::<1>().map(|_| Object::Other)?,
            b'B' /* BINBYTES */ => self.sized::<4>().map(|_| Object::Other)?,
            b'K' /* BININT1 */ => Object::Int(self.number::<1>()? as i64),
            b'M' /* BININT2 */ => Object::Int(self.number::<2>()? as i64),
            b'J' /* BININT */ => signed(self.take(4)?),
            0x8a /* LONG1 */ => signed(self.sized::<1>()?),
            0x8c /* SHORT_BINUNICODE */ => text(self.sized::<1>()?),
            b'X' /* BINUNICODE */ => text(self.sized::<4>()?),
            b'}' /* EMPTY_DICT */ => Object::Dict(Vec::new()),
            b')' | b']' | 0x8f /* EMPTY_TUPLE, EMPTY_LIST, EMPTY_SET */ => Object::Sequence(Vec::new()),
            0x85..=0x87 /* TUPLE1 to 3 */ => Object::Sequence(self.pop((opcode - 0x84).into())?),
            b't' | 0x91 /* TUPLE, FROZENSET */ => Object::Sequence(self.pop_to_mark()?),
            b'Q' /* BINPERSID */ => Object::Persistent(self.stack.pop()?),
            b'c' /* GLOBAL */ => Object::Global(self.line().and_then(|_module| self.line())?),
            0x93 /* STACK_GLOBAL */ => {
                let name = self.pop(2)?[1];
                let Object::Text(name) = self.objects[name] else { return None };
                Object::Global(name)
            }
            b'R' | 0x81 /* REDUCE, NEWOBJ */ => {
                let (arguments, function) = (self.stack.pop()?, self.stack.pop()?);
                match self.objects[function] {
                    Object::Global("OrderedDict") => Object::Dict(Vec::new()),
                    _ => Object::Call { function, arguments },
                }
            }
            _ => return None,
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    fn number<const BYTES: usize>(&mut self) -> Option<u64> {
        Some(self.take(BYTES)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Length-prefixed bytes.
    fn sized<const BYTES: usize>(&mut self) -> Option<&'a [u8]> {
        self.number::<BYTES>().and_then(|length| self.take(length as usize))
    }

    fn line(&mut self) -> Option<&'a str> {
        let length = self.rest.iter().position(|&byte| byte == b'\n')?;
        str::from_utf8(&self.take(length + 1)?[..length]).ok()
    }

    fn pop(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn pop_to_mark(&mut self) -> Option<Vec<Id>> {
        let mark = self.marks.pop()?;
        self.pop(self.stack.len().checked_sub(mark)?)
    }

    fn extend(&mut self, items: Vec<Id>) -> Option<()> {
        if let Object::Sequence(existing) | Object::Dict(existing) =
            &mut self.objects[*self.stack.last()?]
        {
            existing.extend(items);
        }
        Some(())
    }

    fn remember(&mut self, key: u64) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn recall(&mut self, key: u64) -> Option<()> {
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }
}

fn text(bytes: &[u8]) -> Object<'_> {
    str::from_utf8(bytes).map_or(Object::Other, Object::Text)
}

/// Little-endian two's complement.
fn signed(bytes: &[u8]) -> Object<'static> {
    let sign = bytes.last().map_or(0, |&top| i64::from(top as i8 >> 7));
    match bytes.len() {
        ..=8 => {
            Object::Int(bytes.iter().rfold(sign, |number, &byte| number << 8 | i64::from(byte)))
        }
        _ => Object::Other,
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    /// `{"a": [-2, 2**40], "b": os.getcwd()}`
    const SAMPLE: &[u8] =
        b"\x80\x02}q\0(X\x01\0\0\0a]q\x01(J\xfe\xff\xff\xff\x8a\x06\0\0\0\0\0\x01e\
        X\x01\0\0\0bcos\ngetcwd\n)Ru.";

    #[test]
    fn values_are_read_and_calls_only_recorded() {
        let pickle = Pickle::read(SAMPLE).unwrap();
        let entries: Vec<_> = pickle.entries(pickle.root).unwrap().collect();
        let [("a", list), ("b", call)] = entries[..] else { panic!("{entries:?}") };
        let numbers: Vec<_> =
            pickle.sequence(list).unwrap().iter().map(|&id| pickle.int(id)).collect();
        assert_eq!(numbers, [Some(-2), Some(1 << 40)]);
        assert_eq!(pickle.call_of("getcwd", call), Some(&[][..]));
    }

    #[test]
    fn sharing_and_nesting_cost_no_more_than_their_bytes() {
        let doubling = [&b")"[..], &b"q\0h\0\x86".repeat(100_000), b"."].concat();
        assert_eq!(Pickle::read(&doubling).unwrap().objects.len(), 100_001);
    }

    #[test]
    fn damage_is_an_error_and_never_a_panic() {
        assert!((0..SAMPLE.len()).all(|length| Pickle::read(&SAMPLE[..length]).is_err()));
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..20_000 {
            let mut bytes = SAMPLE.to_vec();
            for _ in 0..3 {
                bytes[random.random_range(0..SAMPLE.len())] = random.random();
            }
            assert!(Pickle::read(&bytes).err().is_none_or(|cause| cause.contains("at byte")));
        }
    }
}
