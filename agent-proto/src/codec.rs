//! Protobuf, with buffers that start small. tonic's own take 16 KiB for each stream, and a gateway holds thousands.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

pub(crate) struct Frugal<Sent, Received>(PhantomData<(Sent, Received)>);

impl<Sent, Received> Default for Frugal<Sent, Received> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

fn buffers() -> BufferSettings {
    BufferSettings::new(256, 32 * 1024)
}

impl<Sent: Message + 'static, Received: Message + Default + 'static> Codec for Frugal<Sent, Received> {
    type Decode = Received;
    type Decoder = ProstDecoder<Received>;
    type Encode = Sent;
    type Encoder = ProstEncoder<Sent>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<Sent, Received>::raw_encoder(buffers())
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstCodec::<Sent, Received>::raw_decoder(buffers())
    }
}
