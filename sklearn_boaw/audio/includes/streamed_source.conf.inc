; Audio arrives in blocks through a ring buffer, so a recording is never held whole.
[componentInstances:cComponentManager]
instance[extsource].type = cExternalAudioSource

[extsource:cExternalAudioSource]
writer.dmLevel = wave
buffersize_sec = 30
sampleRate = \cm[sampleRate{16000}:samples a second]
nBits = 16
channels = 1
