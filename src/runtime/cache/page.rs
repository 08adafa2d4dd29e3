//! Reads one page of a list as it arrives, holding about one object of it at a time.
//!
//! serde cannot pause in the middle of a value. So this walks the page's outer object and its
//! `items`, and asks serde only where each value in them ends.

use futures::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::de::IgnoredAny;

use crate::runtime::client::exchange::LARGEST_OBJECT;
use crate::runtime::client::{Error, LIST_PATIENCE};

/// Gives each item's JSON to `take`.
pub async fn read(
    body: impl AsyncBufRead + Unpin,
    take: &mut dyn FnMut(&str) -> Result<(), Error>,
) -> Result<ListMeta, Error> {
    let mut page = Page { body, buffer: Vec::new(), start: 0 };
    let mut metadata = None;
    if !page.skip(b'{').await? {
        return Err(Error::Decode("a list is not an object".into()));
    }
    while !page.skip(b'}').await? {
        let field: String = serde_json::from_str(page.value().await?)?;
        if field == "items" && page.skip(b'[').await? {
            while !page.skip(b']').await? {
                take(page.value().await?)?;
            }
        } else if field == "metadata" {
            metadata = serde_json::from_str(page.value().await?)?;
        } else {
            page.value().await?;
        }
    }
    // Reading to the end leaves the connection fit for the next request.
    while page.receive().await? {}
    metadata.ok_or_else(|| Error::Decode("a list has no metadata".into()))
}

struct Page<R> {
    body: R,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    start: usize,
}

impl<R: AsyncBufRead + Unpin> Page<R> {
    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// False at the end of the reply.
    async fn receive(&mut self) -> Result<bool, Error> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        if self.buffer.len() > LARGEST_OBJECT {
            return Err(Error::Decode(format!("an item of a list has more than {LARGEST_OBJECT} bytes")));
        }
        let chunk = tokio::time::timeout(LIST_PATIENCE, self.body.fill_buf()).await;
        let chunk = chunk.map_err(|_| Error::Unreachable("a list stalled".into()))??;
        let length = chunk.len();
        self.buffer.extend_from_slice(chunk);
        self.body.consume_unpin(length);
        Ok(length > 0)
    }

    /// Doubles what is unread, so that a large value is scanned only a few times.
    async fn receive_more(&mut self) -> Result<(), Error> {
        let before = self.unread().len();
        if !self.receive().await? {
            return Err(Error::Unreachable("a list was cut short".into()));
        }
        while self.unread().len() < 2 * before && self.receive().await? {}
        Ok(())
    }

    /// Moves past separators, and returns the byte after them.
    async fn peek(&mut self) -> Result<u8, Error> {
        loop {
            match self.unread().first() {
                Some(b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') => self.start += 1,
                Some(byte) => return Ok(*byte),
                None => self.receive_more().await?,
            }
        }
    }

    /// Moves past `bracket`, if that comes next.
    async fn skip(&mut self, bracket: u8) -> Result<bool, Error> {
        let found = self.peek().await? == bracket;
        self.start += usize::from(found);
        Ok(found)
    }

    async fn value(&mut self) -> Result<&str, Error> {
        self.peek().await?;
        let length = loop {
            let mut values = serde_json::Deserializer::from_slice(self.unread()).into_iter::<IgnoredAny>();
            // A value that is cut off may look whole, as `12` does, or wrong, as `1.` does.
            match values.next() {
                Some(Ok(_)) if values.byte_offset() < self.unread().len() => break values.byte_offset(),
                _ => self.receive_more().await?,
            }
        };
        self.start += length;
        std::str::from_utf8(&self.buffer[self.start - length..self.start]).map_err(|e| Error::Decode(e.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::io::BufReader;

    const ITEMS: [&str; 3] = [r#"{"a":"]}\"\\","é":[1.5e3,-2]}"#, r#"{"items":[{}],"metadata":null}"#, "{ }"];

    fn page() -> String {
        let items = ITEMS.join(" ,\n");
        format!(r#"{{"n": 120, "items" : [{items}], "metadata":{{"continue":"next"}},"kind":"List"}}"#)
    }

    async fn items(text: &[u8], chunk: usize) -> Result<(Vec<String>, ListMeta), Error> {
        let mut items = Vec::new();
        let mut take = |item: &str| {
            items.push(item.to_owned());
            Ok(())
        };
        let metadata = read(BufReader::with_capacity(chunk, text), &mut take).await?;
        Ok((items, metadata))
    }

    #[tokio::test]
    async fn a_page_reads_the_same_however_it_is_cut_into_chunks() {
        for chunk in 1..=page().len() {
            let (items, metadata) = items(page().as_bytes(), chunk).await.unwrap();
            assert_eq!(items, ITEMS);
            assert_eq!(metadata.continue_.unwrap(), "next");
        }
    }

    #[tokio::test]
    async fn a_page_that_ends_early_is_never_taken_for_a_whole_one() {
        for length in 0..page().len() {
            assert!(items(&page().as_bytes()[..length], 7).await.is_err(), "{length}");
        }
    }

    #[tokio::test]
    async fn null_items_are_none() {
        assert_eq!(items(br#"{"metadata":{},"items":null}"#, 5).await.unwrap().0, [""; 0]);
    }
}
