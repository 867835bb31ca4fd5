<View className="ctds">
  <Style>
    .ctds { --side: max(230px, 22%); position: relative; display: flex; gap: 12px; align-items: flex-start }
    .ctds-side { flex: 0 0 var(--side); min-width: 0 }
    .ctds-side :is(h1, h2, h3, h4, h5) { margin: 12px 0 4px !important; font-size: 14px !important; line-height: 1.4 !important }
    .ctds-note :is(h1, h2, h3, h4, h5) { font-weight: normal !important; overflow-wrap: anywhere }
    .ctds-original { min-height: 230px; cursor: zoom-in }
    .ctds-original :is([class*="pagination"], [class*="toolbar"]) { display: none }
    .ctds-original [class*="withPagination"] { padding-top: 0 }
    .ctds-large { position: absolute; width: calc(100% - var(--side) - 54px); pointer-events: none }
    .ctds-original:not(:hover) .ctds-large { transform: scale(0.29); transform-origin: 0 0 }
    .ctds-original:hover .ctds-large { top: 0; left: 0; z-index: 100 }
  </Style>
  <View style="flex: 1; min-width: 0">
    <!-- A small image is fitted before the 42 px toolbar appears, and would then be cropped. -->
    <Image name="image" value="$image" zoom="true" zoomControl="true" brightnessControl="true" contrastControl="true"
           maxWidth="calc(100% - 42px)" maxHeight="calc(100vh - 140px)"/>
  </View>
  <View className="ctds-side">
    <Header value="Paint the trace"/>
    <BrushLabels name="mask" toName="image"/>
    <Header value="Or delete all regions, and tick"/>
    <Choices name="verdict" toName="image" choice="single" showInline="true">
      <Choice value="no trace" hotkey="n"/>
      <Choice value="unusable" hotkey="x"/>
    </Choices>
    <View className="ctds-note">
      <Header value="$reason"/>
      <Header value="$file"/>
    </View>
    <View className="ctds-original">
      <Header value="Original (point at it to compare)"/>
      <View className="ctds-large">
        <!-- The server refuses uploads when two named tags have a value, and does not count a valueList. -->
        <Image name="original" valueList="$original" zoom="false" zoomControl="false" selectionControl="false"
               maxWidth="100%" maxHeight="calc(100vh - 140px)"/>
      </View>
    </View>
  </View>
</View>
