"""The video file types that ctds reads. Importing this module does not load PyAV."""

VIDEO_SUFFIXES = frozenset[str]().union(
    (".avi", ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dv", ".y4m"),
    (".mts", ".m2ts", ".m2t", ".ts", ".tod", ".mpg", ".mpeg", ".vob", ".mod"),
    (".h264", ".264", ".h265", ".265", ".hevc", ".mjpg", ".mjpeg", ".m2v"),
)
RAW_DEMUXERS = ("h264", "hevc", "m4v", "mpegvideo", "mjpeg", "jpeg_pipe")
"""FFmpeg's names for elementary streams, which store no times."""
DEMUXERS = ("avi", "mov", "matroska", "asf", "flv", "ogg", "mxf", "dv", "yuv4mpegpipe", "mpegts", "mpeg", *RAW_DEMUXERS)
"""Each reads only its own file. Playlists, which name other files and URLs, are absent on purpose."""
